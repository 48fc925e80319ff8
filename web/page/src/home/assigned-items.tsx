import type { CardView } from "@boardlog/client/api";
import { Square } from "lucide-react";
import { Due } from "../ui/chips";

/** Shows the user's unticked checklist items on a card that a search found. */
export function AssignedItems({ card }: { card: CardView }) {
  return card.assignedItems.map((item) => (
    <span key={item.id} className="row top">
      <span className="badge" title="Your checklist item">
        <Square />
        <span className="hidden">Your checklist item:</span>
      </span>
      <small className="grow" dir="auto">
        {item.text}
      </small>
      {item.due && <Due due={{ at: item.due, day: item.dueDay }} done={false} />}
    </span>
  ));
}
