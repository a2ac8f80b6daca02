// @ts-check
// Numbers as people read them. Each takes an absent figure too.

/** @typedef {number | null | undefined} Figure */
/** @typedef {(value: Figure) => string} Format */

/** @param {(value: number) => string} format @returns {Format} */
const orDash = (format) => (value) => (value === null || value === undefined ? "–" : format(value));

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {string[]} units Each a thousand times the one before. */
const scaled = (...units) =>
  orDash((value) => {
    const power = Math.min(Math.max(Math.floor(Math.log10(Math.abs(value) + 0.5) / 3), 0), units.length - 1);
    return SHORT.format(value / 1000 ** power) + units[power];
  });

export const count = orDash(WHOLE.format);
export const compact = scaled("", "k", "M", "G");
export const bitRate = scaled(" bit/s", " kbit/s", " Mbit/s", " Gbit/s", " Tbit/s");
export const bytes = scaled(" B", " kB", " MB", " GB", " TB");
export const millis = scaled(" ms", " s");
export const metres = scaled(" m", " km");
export const cores = orDash((value) => value.toFixed(2));

/** As in `4:05`. @param {number} seconds */
export function minutes(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

/** As in `1 cell` and `2 cells`. @param {number} amount @param {string} noun */
export function plural(amount, noun) {
  return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** The least of 1, 2, 5, 10, 20 and so on, or of their tenths, that reaches `least`. @param {number} least */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((step) => step * power >= least) ?? 10);
}
