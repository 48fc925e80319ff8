// Shows and reads numbers the way that a locale writes them. By default, the locale is the browser's.

function formatter(locale?: string): Intl.NumberFormat {
  // No digit is rounded away, so that the text can be read back as the same number.
  return new Intl.NumberFormat(locale, { maximumSignificantDigits: 21, useGrouping: "always" });
}

export function formatNumber(value: number, locale?: string): string {
  return formatter(locale).format(value);
}

/**
 * Returns the number that a text means, or undefined. A separator in the wrong place is refused, because "1.5" in
 * German could mean 1,5 or 15.
 */
export function parseNumber(text: string, locale?: string): number | undefined {
  const format = formatter(locale);
  const digits = [...Array(10).keys()].map((digit) => format.format(digit));
  // Replaces the characters that are hard to type, such as a narrow space or a minus sign, by their plain forms.
  const plain = (written: string) =>
    [...written.replace(/\p{Cf}/gu, "").trim()]
      .map((each) => (digits.includes(each) ? digits.indexOf(each) : each))
      .join("")
      .replace(/\s/g, " ")
      .replaceAll("’", "'")
      .replaceAll("−", "-");
  const decimal = format.formatToParts(0.5).find(({ type }) => type === "decimal")?.value ?? ".";
  const form = new RegExp(`^([+-]?)(\\d[^e${decimal}]*)?(?:[${decimal}](\\d*))?(e[+-]?\\d+)?$`, "i");
  const [, sign = "", grouped = "", fraction = "", exponent = ""] = form.exec(plain(text)) ?? [];
  const whole = grouped.replace(/\D/g, "");
  if (!(whole || fraction) || (grouped !== whole && grouped !== plain(format.format(Number(whole))))) {
    return undefined;
  }
  const value = Number(`${sign}${whole || 0}.${fraction || 0}${exponent}`);
  return Number.isFinite(value) ? value : undefined;
}
