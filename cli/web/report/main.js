// @ts-check
// Builds a load test's page from the JSON report that is inside it.

import { byId, figure, html } from "../shared/dom.js";
import { bitRate, count, millis, minutes, plural } from "../shared/format.js";
import { charts } from "./charts.js";
import { failureTable, generatorTable, latencyTable, serverTable, trialTable } from "./tables.js";

/** @import { Report } from "./types.js" */

/** @param {Report} report */
function verdict({ objectives_missed: missed, capacity, generator_fell_behind }) {
  const passed = missed.length === 0;
  /** @type {import("../shared/dom.js").Child[]} */
  const notes = [
    passed ? "Every objective was met." : `${plural(missed.length, "objective")} missed:`,
    html("ul", { id: "missed" }, ...missed.map((objective) => html("li", {}, objective))),
  ];
  if (generator_fell_behind) notes.push("The generator fell behind, so this run says little about the servers.");
  if (capacity?.players) {
    const found = `${capacity.is_lower_bound ? "at least " : ""}${plural(capacity.players, "player")}`;
    notes.push(html("p", {}, "Capacity: ", html("b", {}, found), ". The figures below are of that trial."));
  }
  const word = html("strong", {}, passed ? "Passed" : "Failed");
  return html(
    "section",
    { id: "verdict", class: `card ${passed ? "passed" : "failed"}` },
    word,
    html("div", {}, ...notes),
  );
}

/** Never rounded to 100% or to 0%, unless it is that. @param {number} part @param {number} whole */
function share(part, whole) {
  if (whole === 0) return "–";
  const percent = (100 * part) / whole;
  const isExtreme = part === 0 || part >= whole;
  return `${Number((isExtreme ? percent : Math.min(Math.max(percent, 0.001), 99.999)).toFixed(3))}%`;
}

/** @param {Report} report */
function headlines(report) {
  const { inputs_applied, inputs_sent, mispredictions, shots_confirmed, shots_hit_on_screen: hits } = report;
  const figures = [
    ["Players joined", count(report.players_joined), `of ${count(report.players)}`],
    ["Input to state", millis(report.input_to_state_ms_p99), "99th percentile"],
    ["Inputs applied", share(inputs_applied, inputs_sent), `${count(inputs_applied)} of ${count(inputs_sent)}`],
    ["Mispredicted", share(mispredictions, inputs_sent), plural(mispredictions, "input")],
    ["Hits confirmed", share(shots_confirmed, hits), `${count(shots_confirmed)} of ${count(hits)} on screen`],
    ["Players in view", count(report.players_in_view_median), "median viewer"],
    ["Download", bitRate(report.down_bits_per_second_median), "median viewer"],
    ["Disconnects", count(report.disconnects), "unplanned"],
  ];
  const cards = figures.map(([term, value, note]) => figure(term, html("b", {}, value), html("small", {}, note)));
  return html("dl", { id: "headlines" }, ...cards);
}

/** @param {Report} report */
function plotsSection(report) {
  if (report.timeline.length === 0) return "";
  const note =
    "Times are from the first login, and the measured window is shaded. A legend gives the window's median, or the value under the pointer.";
  return html("section", { id: "plots" }, ...charts(report), html("p", { class: "faint" }, note));
}

/** @param {Report} report */
function render(report) {
  const { players, viewers, seconds, scenario, io } = report;
  const length = seconds < 60 ? `${Number(seconds.toFixed(1))} s` : `${minutes(seconds)} min`;
  // With churn, one player makes many.
  const views = plural(viewers, "viewing connection");
  const facts = [plural(players, "player"), views, `${length} measured`, scenario, io];
  const subtitle = html("p", { class: "faint" }, facts.filter(Boolean).join(" · "));
  document.body.append(
    html("header", {}, html("h1", {}, "Myriad load test"), subtitle),
    verdict(report),
    headlines(report),
    trialTable(report),
    plotsSection(report),
    ...[latencyTable, serverTable, generatorTable, failureTable].map((build) => build(report)),
  );
}

render(JSON.parse(byId("report").textContent ?? ""));
