import { messageOf } from "../messages";

/** The types of event that the form offers. */
export const eventChoices = new Map([
  ["card.*", "Any change to a card"],
  ["card.created", "A card is added"],
  ["card.moved", "A card is moved"],
  ["card.completed", "A card is completed"],
  ["comment.*", "Comments"],
  ["item.*", "Checklist items"],
  ["list.*", "Lists"],
  ["member.*", "Members"],
]);

/** Turns a type such as `card.label_added` into "Card label added". */
export function eventName(type: string): string {
  const words = type.replace(/\.\*$/, " changes").replace(/[._]/g, " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

const meanings: Record<string, string> = {
  3: "with a redirect",
  4: "that it refuses the request",
  5: "that it has a fault",
  401: "that it wants a login",
  403: "that access is denied",
  404: "that it has no such address",
  405: "that it takes no posts at this address",
  410: "that this address is gone",
  413: "that the request is too large",
  429: "that it gets too many requests",
  503: "that it is unavailable",
};

/** Returns the server's account of a failure as a sentence, with any HTTP status in words. */
export function failureInWords(cause: string): string {
  const meaningOf = (status: string) => meanings[status] ?? meanings[status.charAt(0)] ?? "in an unknown way";
  return messageOf(new Error(cause.replace(/answered (\d{3})/, (_, status) => `answered ${meaningOf(status)}`)));
}
