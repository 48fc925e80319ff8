import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  Filler,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
} from "chart.js";
import { useEffect, useRef } from "react";
import { navigate } from "wouter/use-browser-location";
import { withParams } from "../urls";
import { daysOf, formatPeriod } from "./periods";

Chart.register(BarController, BarElement, CategoryScale, Filler, Legend, LinearScale);
Chart.register(LineController, LineElement, PointElement, Tooltip);
// These colours are readable on both the light and the dark theme.
Chart.defaults.color = "#7f8798";
Chart.defaults.borderColor = "#7f879826";
Chart.defaults.font.family = "Inter, system-ui, sans-serif";

const palette =
  "#6369e8 #2fb170 #f08a2c #2cb5d6 #e669b4 #e0b313 #9a6cf0 #ec5a5a #8bc034 #6b7385 #1d7a8c #b5653a #a23d7c #3f7d3a #b9bdf7".split(
    " ",
  );

export interface Series {
  readonly name: string;
  readonly values: number[];
}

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
          legend: { display: legend, position: "bottom", labels: { boxWidth: 10, boxHeight: 10 } },
          tooltip: { filter: ({ raw }) => raw !== 0 },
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
  }, [type, legend]);

  useEffect(() => {
    const shown = chart.current as Chart;
    const hidden = new Set(
      shown.data.datasets.filter((_, at) => !shown.isDatasetVisible(at)).map(({ label }) => label),
    );
    shown.data.labels = periods.map(formatPeriod);
    shown.options.onClick = (_, [point]) => {
      const days = point && daysOf(periods[point.index] ?? "");
      if (days) {
        navigate(withParams(days));
      }
    };
    shown.data.datasets = series.map(({ name: label, values }, index) => {
      const color = palette[index % palette.length];
      const paint = { borderColor: color, backgroundColor: type === "line" ? `${color}b0` : color };
      return { label, data: [...values], hidden: hidden.has(label), fill: "stack", maxBarThickness: 56, ...paint };
    });
    shown.update();
  });

  return (
    <div className={legend ? "chart with-legend" : "chart"}>
      <canvas ref={canvas} role="img" aria-label={summary} />
    </div>
  );
}
