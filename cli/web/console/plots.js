// @ts-check
// The plots of the whole cluster's last minutes.

import { bitRate, compact, millis, minutes } from "../shared/format.js";
import { Plot } from "../shared/plot.js";

/** @import { Totals } from "./api.js" */
/** @import { Figure, Format } from "../shared/format.js" */

/** The plots widen from the first of these to the second, as history gathers. */
const [SHORTEST_SECONDS, LONGEST_SECONDS] = [30, 300];
/** Points further apart than this are from before and after a time when nobody watched. */
const GAP_MS = 5000;

/** @type {[string, Format, Record<string, (totals: Totals) => Figure>][]} */
const PLOTS = [
  ["Players", compact, { playing: (at) => at.players, viewing: (at) => at.viewers }],
  ["Round trip", millis, { mean: (at) => at.round_trip?.mean_ms, p99: (at) => at.round_trip?.p99_ms }],
  ["World tick", millis, { mean: (at) => at.tick?.mean_ms, p99: (at) => at.tick?.p99_ms }],
  ["Relay bandwidth", bitRate, { out: (at) => at.sent_bits_per_second, in: (at) => at.source_bits_per_second }],
];

export class Plots {
  #plots = PLOTS.map(([title, format]) => new Plot(title, format, (values) => values.at(-1)));
  /** No totals make a gap. @type {{ timeMs: number, totals?: Totals }[]} */
  #points = [];

  /** @param {HTMLElement} parent */
  constructor(parent) {
    parent.append(...this.#plots.map((plot) => plot.element));
  }

  /** @param {Totals[]} news @param {number} nowMs */
  add(news, nowMs) {
    for (const totals of news) {
      const timeMs = totals.time_ms;
      if (timeMs - (this.#points.at(-1)?.timeMs ?? timeMs) > GAP_MS) this.#points.push({ timeMs });
      this.#points.push({ timeMs, totals });
    }
    this.#points = this.#points.filter(({ timeMs }) => nowMs - timeMs <= 1000 * LONGEST_SECONDS);
    const times = this.#points.map(({ timeMs }) => (timeMs - nowMs) / 1000);
    /** @type {import("../shared/plot.js").Timeline} */
    const timeline = {
      times,
      span: [Math.min(times[0] ?? 0, -SHORTEST_SECONDS), 0],
      label: (time) => (time < 0 ? `−${minutes(-time)}` : "now"),
    };
    PLOTS.forEach(([, , figures], index) => {
      const series = Object.entries(figures).map(([label, of]) => ({
        label,
        values: this.#points.map(({ totals }) => totals && of(totals)),
      }));
      this.#plots[index].show(timeline, series);
    });
  }
}
