import { useDraft } from "./drafts";

/** Holds the values of a whole form. They come back when the form is next shown, also after a reload. */
export function useFormDraft<Values>(key: string): [Values | undefined, (values?: Values) => void] {
  const [draft, setDraft] = useDraft(key, { quiet: true });
  return [
    draft && JSON.parse(draft.text),
    (values) => setDraft(values === undefined ? undefined : { text: JSON.stringify(values), base: "" }),
  ];
}
