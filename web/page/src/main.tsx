import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { App } from "./app";
import { installServiceWorker } from "./offline";
import { queries } from "./queries";
import { guardGestures } from "./ui/gestures";
import { basePath } from "./urls";
import "./styles/index.css";

guardGestures();
installServiceWorker();
createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <Router base={basePath}>
      <App />
    </Router>
  </QueryClientProvider>,
);
