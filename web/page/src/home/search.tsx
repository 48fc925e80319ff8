import { Search, SearchX } from "lucide-react";
import { PlainScreen } from "../shell/screen";
import { Empty } from "../ui/states";
import { useParam, useRapidParam } from "../urls";
import { CardRows } from "./card-rows";
import { useBoards } from "./channel";

const focus = (field: HTMLInputElement | null) => field?.focus();

export function SearchScreen() {
  const [typed, setTyped] = useRapidParam("q");
  const text = useParam("q").trim();
  useBoards(); // It repeats the search when any board changes.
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
        {text ? (
          <CardRows request={{ text }}>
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
