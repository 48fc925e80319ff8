import { useEffect, useState } from "react";
import { useAccount } from "../account";
import { useCurrent } from "../cell";
import { count } from "../format";
import { Button } from "../ui/buttons";
import { Dialog } from "../ui/layers";
import { onDemand } from "../ui/lazy";
import { type Job, queueOf } from "./queue";

const Imports = onDemand(async () => (await import("./imports")).Imports);

/**
 * Imports the Trello exports that the user chooses in a dialog or drops anywhere on the page. While the dialog is
 * closed, `element` is a line that says how they are doing.
 */
export function useImporter() {
  const queue = queueOf(useAccount().client);
  const jobs = useCurrent(queue);
  const [isOpen, setOpen] = useState(false);

  useEffect(() => {
    const take = (event: DragEvent) => {
      if (event.dataTransfer?.types.includes("Files")) {
        event.preventDefault();
        setOpen(true);
        if (event.type === "drop") {
          queue.add([...event.dataTransfer.files]);
        }
      }
    };
    const listening = new AbortController();
    addEventListener("dragover", take, listening);
    addEventListener("drop", take, listening);
    return () => listening.abort();
  }, [queue]);

  useEffect(() => {
    queue.isWatched = isOpen;
    return () => {
      queue.isWatched = false;
    };
  }, [queue, isOpen]);

  // A failure stays until the user removes it.
  const close = () => {
    setOpen(false);
    queue.remove(({ state }) => state === "done");
  };
  const element = isOpen ? (
    <Dialog title="Import from Trello" onClose={close}>
      <Imports queue={queue} />
    </Dialog>
  ) : (
    jobs.length > 0 && (
      <p className="banner rounded" role="status">
        {summaryOf(jobs)} <Button onClick={() => setOpen(true)}>Show imports</Button>
      </p>
    )
  );
  return { element, open: () => setOpen(true) };
}

function summaryOf(jobs: readonly Job[]): string {
  const part = (words: string, ...states: Job["state"][]) => {
    const amount = jobs.filter(({ state }) => states.includes(state)).length;
    return amount > 0 ? `${count(amount, "export")} ${words}.` : [];
  };
  return [
    part("could not be imported", "failed"),
    part("being imported", "waiting", "importing"),
    part("not started", "reading", "ready"),
    part("imported", "done"),
  ]
    .flat()
    .join(" ");
}
