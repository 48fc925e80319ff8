import { ArchivedFilter } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { Search, SearchX } from "lucide-react";
import { useEffect } from "react";
import { useAccount } from "../account";
import { refresh, useSteadyError } from "../queries";
import { PlainScreen } from "../shell/screen";
import { Empty } from "../ui/states";
import { setParams, useParam, useRapidParam } from "../urls";
import { CardRows } from "./card-rows";
import { useBoards } from "./channel";

const pollMs = 10_000;

const focus = (field: HTMLInputElement | null) => field?.focus();

export function SearchScreen() {
  const [typed, setTyped] = useRapidParam("q");
  const text = useParam("q").trim();
  const withArchived = !!useParam("archived");
  useRepeatedSearch();
  return (
    <PlainScreen title="Search">
      <div className="stack narrow-page">
        <h1>Search</h1>
        <label className="search">
          <Search />
          <input
            ref={focus}
            type="search"
            aria-label="Search all boards"
            placeholder="Search all boards"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        </label>
        <div className="row wraps">
          <label className="row">
            <input
              type="checkbox"
              checked={withArchived}
              onChange={({ target }) => setParams({ archived: target.checked ? "include" : "" })}
            />
            Include archived cards
          </label>
          {text && !withArchived && <LeftOut text={text} />}
        </div>
        {text ? (
          <CardRows request={{ text, archived: withArchived ? ArchivedFilter.INCLUDE : undefined }}>
            <Empty icon={SearchX} title="No card matches">
              Try fewer words, or just a part of one.
            </Empty>
          </CardRows>
        ) : (
          <p className="muted">Finds words in any text that a card shows.</p>
        )}
      </div>
    </PlainScreen>
  );
}

/** Repeats the search when a board changes. Only the first page of boards is followed, so with more it also polls. */
function useRepeatedSearch(): void {
  const { hasNextPage } = useBoards();
  useEffect(() => {
    const timer = hasNextPage ? setInterval(() => document.hidden || refresh(["home"]), pollMs) : undefined;
    return () => clearInterval(timer);
  }, [hasNextPage]);
}

/** Says how many archived cards a search would also find. */
function LeftOut({ text }: { text: string }) {
  const { client } = useAccount();
  const query = useQuery({
    queryKey: ["home", "archived-cards", text],
    queryFn: () => client.api.query.searchCards({ text, archived: ArchivedFilter.ONLY, pageSize: 20 }),
  });
  const { data } = useSteadyError(query);
  const found = data?.cards.length ?? 0;
  return (
    found > 0 && (
      <span className="badge soon" role="status">
        {found}
        {data?.nextPageToken && "+"} left out
      </span>
    )
  );
}
