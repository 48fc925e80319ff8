import { newId, refusalOf } from "@boardlog/client";
import { Reason } from "@boardlog/client/api";

/**
 * Makes something once, however often the user retries, and returns its id. `what` describes it. Until an attempt is
 * known to have worked, `make` gets the same id again, even after a reload. If that id is taken, an earlier attempt
 * worked and its answer was lost.
 */
export async function makeOnce(what: string, make: (id: string) => Promise<unknown>): Promise<string> {
  const name = `making ${what}`;
  const id = sessionStorage.getItem(name) ?? newId();
  sessionStorage.setItem(name, id);
  await make(id).catch((error: unknown) => {
    if (refusalOf(error)?.reason !== Reason.ID_TAKEN) {
      throw error;
    }
  });
  sessionStorage.removeItem(name);
  return id;
}
