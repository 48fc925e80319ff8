// A chart's legend and tooltip. They are not drawn on the canvas, which would cut off what does not fit.

import { type Cell, useCurrent } from "../cell";
import { tint } from "../ui/chips";
import { formatPeriod } from "./periods";

export interface Series {
  readonly key: string;
  readonly name: string;
  readonly values: number[];
}

type Drawn = Series & { readonly color: string; readonly hidden: boolean };

/** The period under the pointer. `share` is its place across the chart, from 0 to 1. */
export interface Pointed {
  readonly index: number;
  readonly share: number;
}

const palette =
  "#6369e8 #2fb170 #f08a2c #2cb5d6 #e669b4 #e0b313 #9a6cf0 #ec5a5a #8bc034 #6b7385 #1d7a8c #b5653a #a23d7c #3f7d3a #b9bdf7".split(
    " ",
  );

/** Steps of this many degrees never return to a hue, and keep neighbours far apart. */
const goldenAngle = 137.508;

/** Returns a series' colour as a hex code. After the palette, colours are pale and deep in turn. */
export function colorAt(index: number): string {
  const [middle, swing] = index % 2 ? [190, 55] : [105, 70];
  const channel = (offset: number) => middle + swing * Math.cos(((index * goldenAngle - offset) * Math.PI) / 180);
  return palette[index] ?? `#${[0, 120, 240].map((offset) => Math.round(channel(offset)).toString(16)).join("")}`;
}

function Entry({ name, color }: Drawn) {
  return (
    <>
      <span className="swatch" style={tint(color)} />
      <bdi className="clipped">{name}</bdi>
    </>
  );
}

export function Legend({ series, onToggle }: { series: Drawn[]; onToggle(key: string): void }) {
  return (
    <ul className="legend" aria-label="Legend">
      {series.map((each) => (
        <li key={each.key}>
          <button type="button" title={each.name} aria-pressed={!each.hidden} onClick={() => onToggle(each.key)}>
            <Entry {...each} />
          </button>
        </li>
      ))}
    </ul>
  );
}

/** Shows the numbers of the period under the pointer, on the other half of the chart, in the order of the stack. */
export function Readout(props: { pointed: Cell<Pointed | undefined>; periods: string[]; series: Drawn[] }) {
  const { index = -1, share = 0 } = useCurrent(props.pointed) ?? {};
  const period = props.periods[index];
  const rows = props.series.filter(({ hidden, values }) => !hidden && values[index]).reverse();
  return (
    period && (
      <div className={`readout ${share > 0.5 ? "left" : "right"}`} role="tooltip">
        <strong>{formatPeriod(period)}</strong>
        {rows.length === 0 && <span className="muted">None</span>}
        {rows.map((each) => (
          <div key={each.key} className="row">
            <Entry {...each} />
            <span className="numbers push">{each.values[index]?.toLocaleString()}</span>
          </div>
        ))}
      </div>
    )
  );
}
