import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  Filler,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
} from "chart.js";
import { useEffect, useRef, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { Cell } from "../cell";
import { withParams } from "../urls";
import { colorAt, Legend, type Pointed, Readout, type Series } from "./legend";
import { daysOf, formatPeriod } from "./periods";

Chart.register(BarController, BarElement, CategoryScale, Filler, LinearScale);
Chart.register(LineController, LineElement, PointElement, Tooltip);
// These colours are readable on both the light and the dark theme.
Chart.defaults.color = "#7f8798";
Chart.defaults.borderColor = "#7f879826";
Chart.defaults.font.family = "Inter, system-ui, sans-serif";

interface Props {
  kind: "bar" | "line";
  /** A description of the chart for screen readers. */
  summary: string;
  /** The periods in the API's format, such as "2024", "2024-05" or "2024-05-31". */
  periods: string[];
  series: Series[];
  legend?: boolean;
}

/** Stacked bars or areas over time. A click on a month or a year zooms in to that period. */
export function StackedChart({ kind, summary, periods, series, legend = false }: Props) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<Chart>(undefined);
  const [hiddenKeys, setHidden] = useState<readonly string[]>([]);
  // Not a state, so that the pointer does not make the chart draw again.
  const [pointed] = useState(() => new Cell<Pointed | undefined>(undefined));
  const drawn = series.map((each, index) => ({
    ...each,
    color: colorAt(index),
    hidden: legend && hiddenKeys.includes(each.key),
  }));
  // An area needs at least two points, so a single period is drawn as a bar.
  const type = periods.length > 1 ? kind : "bar";
  useEffect(() => {
    const made = new Chart(canvas.current as HTMLCanvasElement, {
      type,
      data: { datasets: [] },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        elements: { point: { radius: 0 }, bar: { borderRadius: 2 }, line: { borderWidth: 1.5 } },
        plugins: {
          tooltip: {
            enabled: false,
            external({ chart: { width }, tooltip: { opacity, dataPoints, caretX } }) {
              const point = opacity ? dataPoints?.[0] : undefined;
              pointed.set(point && { index: point.dataIndex, share: caretX / width });
            },
          },
        },
        scales: {
          x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 28 } },
          y: {
            stacked: true,
            beginAtZero: true,
            border: { display: false },
            ticks: { precision: 0, maxTicksLimit: 6 },
          },
        },
      },
    });
    chart.current = made as Chart;
    return () => made.destroy();
  }, [type, pointed]);

  useEffect(() => {
    const shown = chart.current as Chart;
    shown.data.labels = periods.map(formatPeriod);
    shown.options.onClick = (_, [point]) => {
      const days = point && daysOf(periods[point.index] ?? "");
      if (days) {
        navigate(withParams(days));
      }
    };
    shown.data.datasets = drawn.map(({ values, color, hidden }) => {
      const paint = { borderColor: color, backgroundColor: type === "line" ? `${color}b0` : color };
      return { data: [...values], hidden, fill: "stack", maxBarThickness: 56, ...paint };
    });
    shown.update();
  });

  const toggle = (key: string) =>
    setHidden(hiddenKeys.includes(key) ? hiddenKeys.filter((each) => each !== key) : [...hiddenKeys, key]);
  return (
    <>
      <div className="chart">
        <canvas ref={canvas} role="img" aria-label={summary} />
        <Readout pointed={pointed} periods={periods} series={drawn} />
      </div>
      {legend && <Legend series={drawn} onToggle={toggle} />}
    </>
  );
}
