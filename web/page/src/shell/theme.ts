import { Cell } from "../cell";

export const themes = ["system", "light", "dark"] as const;

export const theme = new Cell(localStorage.getItem("theme") ?? "system");

function apply(): void {
  document.documentElement.dataset.theme = theme.current;
}

apply();
theme.subscribe(() => {
  apply();
  localStorage.setItem("theme", theme.current);
});
