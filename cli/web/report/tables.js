// @ts-check
// The report's tables. One that would have no rows is left out.

import { html } from "../shared/dom.js";
import { bytes, cores, count, millis } from "../shared/format.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Process, Report, Usage } from "./types.js" */

/** @param {string} id @param {string[]} heads The first is its title. @param {Child[][]} rows */
function table(id, heads, rows) {
  if (rows.length === 0) return "";
  const head = html("tr", {}, ...heads.map((text) => html("th", {}, text)));
  const body = rows.map((row) => html("tr", {}, ...row.map((cell) => html("td", {}, cell))));
  return html("section", { id, class: "card" }, html("table", {}, html("thead", {}, head), html("tbody", {}, ...body)));
}

/** @param {string} text */
const trouble = (text) => html("span", { class: "bad" }, text);

/** @param {Process} process */
function fate({ died, cpu_cores }) {
  if (died) return trouble(`died: ${died}`);
  return cpu_cores === null ? trouble("no metrics") : "ran to the end";
}

/** @param {Report} report */
export function trialTable({ capacity }) {
  const rows = (capacity?.trials ?? []).map((trial, index) => {
    const busiest = trial.servers.toSorted((a, b) => (b.cpu_cores ?? 0) - (a.cpu_cores ?? 0)).at(0);
    return [
      String(index + 1),
      count(trial.players),
      millis(trial.input_to_state_ms_p99),
      cores(trial.bots_cpu_cores),
      busiest ? `${busiest.name}, ${cores(busiest.cpu_cores)}` : "–",
      trial.objectives_missed.length ? trouble(trial.objectives_missed.join("; ")) : "passed",
    ];
  });
  return table("trials", ["Trial", "Players", "Input to state, p99", "Bots' cores", "Busiest server", "Outcome"], rows);
}

/** @param {Report} report */
export function latencyTable(report) {
  const spreads = {
    "Input to state": report.input_to_state_ms,
    Login: report.login_ms,
    "Generator lag": report.generator_lag_ms,
  };
  const rows = Object.entries(spreads).flatMap(([name, spread]) =>
    spread ? [[name, ...[spread.p50, spread.p99, spread.p999, spread.max].map(millis)]] : [],
  );
  return table("latencies", ["Latency", "Median", "p99", "p99.9", "Longest"], rows);
}

/** Memory and descriptors are at the window's start and end, which shows a leak. @param {Report} report */
export function serverTable({ servers, timeline }) {
  const held = timeline.filter((point) => point.stage === "hold");
  const rows = servers.map((server, index) => {
    const seen = held.map((point) => point.servers[index]).filter(Boolean);
    const change = (/** @type {keyof Usage} */ key, /** @type {typeof count} */ format) =>
      `${format(seen.at(0)?.[key])} → ${format(seen.at(-1)?.[key])}`;
    const usage = [cores(server.cpu_cores), change("resident_bytes", bytes), change("open_descriptors", count)];
    return [server.name, ...usage, fate(server)];
  });
  return table("servers", ["Server", "Cores", "Memory, start → end", "Descriptors", "Outcome"], rows);
}

/** @param {Report} report */
export function generatorTable({ generators }) {
  const rows = generators.map((generator) => {
    const { name, bots, cpu_cores, resident_bytes } = generator;
    return [name, count(bots), cores(cpu_cores), bytes(resident_bytes), fate(generator)];
  });
  return table("generators", ["Generator", "Bots", "Cores", "Memory", "Outcome"], rows);
}

/** @param {Report} report */
export function failureTable({ disconnect_reasons, login_failures }) {
  const rows = Object.entries({ Disconnected: disconnect_reasons, "Login failed": login_failures }).flatMap(
    ([what, reasons]) => Object.entries(reasons).map(([reason, times]) => [what, count(times), reason]),
  );
  return table("failures", ["Failure", "Times", "Reason"], rows);
}
