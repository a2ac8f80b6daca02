// @ts-check
// The report's plots over time.

import { bitRate, bytes, compact, cores, millis, minutes } from "../shared/format.js";
import { Plot } from "../shared/plot.js";

/** @import { Figure, Format } from "../shared/format.js" */
/** @import { Point, Report, Usage } from "./types.js" */

/** @typedef {Record<string, (point: Point) => Figure>} Lines */

/** With more servers than this, each role's are added up into one line. */
const MAX_SERVER_LINES = 7;

/** @param {Report} report @param {keyof Usage} key @returns {Lines} */
function usageLines({ servers }, key) {
  const labels = servers.map(({ name }) => (servers.length > MAX_SERVER_LINES ? `${name.split(" ")[0]}s` : name));
  const line = (/** @type {string} */ label) => (/** @type {Point} */ point) => {
    const used = point.servers.flatMap((usage, index) => (usage && labels[index] === label ? [usage[key]] : []));
    return used.length ? used.reduce((sum, value) => sum + value) : null;
  };
  return { bots: (at) => at.generator[key], ...Object.fromEntries(labels.map((label) => [label, line(label)])) };
}

/** @param {"input_to_state_ms" | "generator_lag_ms"} key @returns {Lines} */
function percentileLines(key) {
  return { p50: (at) => at[key]?.p50, p99: (at) => at[key]?.p99, max: (at) => at[key]?.max };
}

/** @param {Figure[]} values */
function median(values) {
  const sorted = values.filter((value) => typeof value === "number").sort((a, b) => a - b);
  return sorted[sorted.length >> 1];
}

/** @param {Report} report */
export function charts(report) {
  const points = report.timeline;
  const times = points.map((point) => point.seconds);
  const end = times.at(-1) ?? 0;
  const firstHeld = points.findIndex((point) => point.stage === "hold");
  /** @type {import("../shared/plot.js").Timeline} */
  const timeline = { times, span: [0, end], label: minutes };
  if (firstHeld >= 0) timeline.band = [times[firstHeld - 1] ?? 0, end];
  const disconnects = (/** @type {Point} */ at) =>
    at.disconnects / (at.seconds - (times[times.indexOf(at.seconds) - 1] ?? 0) || 1);
  /** @type {[string, Format, Lines][]} */
  const plots = [
    ["Players", compact, { playing: (at) => at.players }],
    ["Input to state", millis, percentileLines("input_to_state_ms")],
    ["Bandwidth", bitRate, { down: (at) => at.down_bits_per_second, up: (at) => at.up_bits_per_second }],
    ["Inputs a second", compact, { made: (at) => at.inputs_per_second }],
    ["Logins and disconnects a second", compact, { logins: (at) => at.logins_per_second, disconnects }],
    ["Generator lag", millis, percentileLines("generator_lag_ms")],
    ["CPU cores", cores, usageLines(report, "cpu_cores")],
    ["Resident memory", bytes, usageLines(report, "resident_bytes")],
    ["Open descriptors", compact, usageLines(report, "open_descriptors")],
  ];
  return plots.map(([title, format, lines]) => {
    const plot = new Plot(title, format, (values) => median(values.slice(Math.max(firstHeld, 0))));
    const series = Object.entries(lines).map(([label, of]) => ({ label, values: points.map(of) }));
    plot.show(timeline, series);
    return plot.element;
  });
}
