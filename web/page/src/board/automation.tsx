import { Webhook, Zap } from "lucide-react";
import { Dialog, MenuItem } from "../ui/layers";
import { onDemand } from "../ui/lazy";
import { setParams, useParam } from "../urls";
import { useBoard } from "./context";

const Rules = onDemand(async () => (await import("../rules/rules")).Rules);
const Webhooks = onDemand(async () => (await import("../webhooks/webhooks")).Webhooks);

/** Is disabled while a past version is shown, because rules and webhooks are those of the present. */
export function AutomationItems() {
  const { past } = useBoard();
  return (
    <>
      <MenuItem icon={Zap} disabled={!!past} onClick={() => setParams({ panel: "rules" })}>
        Rules and recurring cards
      </MenuItem>
      <MenuItem icon={Webhook} disabled={!!past} onClick={() => setParams({ panel: "webhooks" })}>
        Webhooks
      </MenuItem>
    </>
  );
}

/** The open panel is in the URL, so that the inbox can link to it and a reload returns to it. */
export function AutomationPanel() {
  const { board, past } = useBoard();
  const panel = useParam("panel");
  const isRules = panel === "rules";
  return (
    !past &&
    (isRules || panel === "webhooks") && (
      <Dialog title={isRules ? "Rules" : "Webhooks"} shape="wide" onClose={() => setParams({ panel: "" })}>
        {isRules ? <Rules /> : <Webhooks boardId={board.id} />}
      </Dialog>
    )
  );
}
