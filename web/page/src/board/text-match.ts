// The rules by which the board's filter finds text. They are those of the server's search, in
// internal/readmodel/search, and both are tested with that package's testdata/vectors.json.

/** The marks that people leave out when they type, and invisible formatting characters. */
const ignorable =
  // biome-ignore lint/suspicious/noMisleadingCharacterClass: It is tested on one character at a time.
  /[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f\u{e0100}-\u{e01ef}\p{Cf}]/u;

/** The plain letters that people type for characters that Unicode does not decompose. */
const plainer = new Map(
  `øo łl đd ðd ħh ŧt æae œoe þth ‘' ’' ʼ' “" ”" „"`.split(" ").map((pair) => [pair.charAt(0), pair.slice(1)]),
);

const unspacedScripts = "Han Hiragana Katakana Hangul Bopomofo Thai Lao Khmer Myanmar Tibetan".split(" ");
const unspaced = `ー${unspacedScripts.map((script) => `\\p{Script=${script}}`).join("")}`;
const wordOrNumber = new RegExp(`(?:(?![${unspaced}])[\\p{L}\\p{M}])+|(?:(?![${unspaced}])\\p{N})+`, "gu");
const notSymbol = new RegExp(`[\\p{L}\\p{M}\\p{N}${unspaced}]`, "u");
const blanks = /[\s\p{Cc}]+/u;
const separating = /[-、。]|(?<!\p{N}),|,(?!\p{N})/u;
const enclosing = `["'()[\\]{}.,;:!?¡¿«»‹›「」『』【】《》،؟।]+`;
const enclosingEnds = new RegExp(`^${enclosing}|${enclosing}$`, "gu");

/** A word with this many characters matches anywhere. A shorter one matches only the start of a word. */
const matchesAnywhere = 3;
/** The few characters that would grow by more than this factor stand for whole phrases, and are not folded. */
const maxGrowth = 3;

const utf8 = new TextEncoder();
const foldedCharacters = new Map<string, string>();

function foldCharacter(original: string): string {
  // Going through upper case turns ß into ss, ς into σ and ı into i.
  const caseless = [...original.normalize("NFKD")].map((each) => each.toLowerCase().toUpperCase()).join("");
  const folded = [...caseless.normalize("NFKD")]
    .map((each) => each.toLowerCase())
    .map((each) => plainer.get(each) ?? (/\p{Pd}/u.test(each) ? "-" : ignorable.test(each) ? "" : each))
    .join("");
  return utf8.encode(folded).length > maxGrowth * utf8.encode(original).length ? original : folded;
}

function fold(text: string): string {
  return text
    .replace(/\P{ASCII}/gu, (character) => {
      const folded = foldedCharacters.get(character) ?? foldCharacter(character);
      foldedCharacters.set(character, folded);
      return folded;
    })
    .replace(/[A-Z]+/g, (letters) => letters.toLowerCase())
    .normalize("NFC");
}

/** Puts a space before each word and number, so that a plain search can match the start of one. */
const marked = (chunk: string) => chunk.replace(wordOrNumber, " $&");

/** Returns the form of a text that `matches` takes. */
export function searchable(text: string): string {
  return marked(fold(text).split(blanks).join("\n"));
}

/** Splits what a user typed into the parts that `matches` looks for. There are none if the text is blank. */
export function partsOf(typed: string): string[] {
  return fold(typed)
    .split(blanks)
    .filter(Boolean)
    .flatMap((field) => {
      const chunks = field.split(separating).filter(Boolean);
      return chunks.length > 0 ? chunks : [field];
    })
    .map((chunk) => (notSymbol.test(chunk) ? chunk.replace(enclosingEnds, "") : chunk))
    .map((chunk) => ([...chunk].length >= matchesAnywhere ? marked(chunk).trimStart() : marked(chunk)));
}

/** Reports whether each part is in at least one of the searchable texts. */
export function matches(parts: readonly string[], texts: readonly string[]): boolean {
  return parts.every((part) => texts.some((text) => text.includes(part)));
}
