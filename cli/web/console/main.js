// @ts-check
// Keeps each part of the page up to date.

import { byId, figure } from "../shared/dom.js";
import { bitRate, compact, cores, count, metres, millis } from "../shared/format.js";
import { fetchFleet, repeat } from "./api.js";
import { Inspector } from "./inspector.js";
import { WorldMap } from "./map.js";
import { Plots } from "./plots.js";
import { problemsOf, ServerList } from "./servers.js";

/** @import { Fleet } from "./api.js" */

const FLEET_PERIOD_MS = 500;
const POSITIONS_PERIOD_MS = 250;
const NAMES_PERIOD_MS = 500;

const plots = new Plots(byId("plots"));
const serverList = new ServerList(byId("servers"));
/** @type {{ fleet: Fleet, map: WorldMap } | null} */
let shown = null;

/** @param {string[]} problems */
function showHealth(problems) {
  const health = byId("health");
  const text = problems.length > 1 ? `${problems[0]}, and ${problems.length - 1} more` : (problems[0] ?? "Healthy");
  if (health.textContent !== text) health.textContent = text;
  health.className = problems.length ? "bad" : "good";
  health.title = problems.join("\n");
}

/** @param {Fleet} fleet */
function showHeadlines({ world, history, servers }) {
  const { columns, rows, cell_metres } = world.grid;
  byId("world").textContent = `${columns} × ${rows} cells of ${metres(cell_metres)} at ${world.tick_hz} Hz`;
  const now = history.at(-1);
  const used = servers.map((server) => server.cpu_cores).filter((value) => value !== null);
  const cpu = world.is_one_process || used.length === 0 ? used[0] : used.reduce((sum, value) => sum + value);
  byId("headlines").replaceChildren(
    figure("Players", count(now?.players)),
    figure("Inputs/s", compact(now?.inputs_per_second)),
    figure("Round trip", millis(now?.round_trip?.mean_ms)),
    figure("Relays send", bitRate(now?.sent_bits_per_second)),
    figure("CPU cores", cores(cpu)),
  );
}

/** @param {Fleet} fleet */
function openMap({ world, cells }) {
  const map = new WorldMap(world, cells);
  const inspector = new Inspector(map);
  const say = (/** @type {string} */ text) => {
    byId("showing").textContent = text;
  };
  const follow = async () => {
    say(await map.refresh());
    inspector.refresh();
  };
  repeat(POSITIONS_PERIOD_MS, follow, (error) => say(`No positions: ${error.message}`));
  repeat(NAMES_PERIOD_MS, () => map.learnNames(), console.warn);
  return map;
}

async function followFleet() {
  const fleet = await fetchFleet(shown?.fleet.time_ms ?? 0);
  // The console has been restarted on another world.
  if (shown && JSON.stringify(shown.fleet.world) !== JSON.stringify(fleet.world)) return location.reload();
  shown = { fleet, map: shown?.map ?? openMap(fleet) };
  shown.map.setCells(fleet.cells);
  plots.add(fleet.history, fleet.time_ms);
  serverList.show(fleet);
  showHeadlines(fleet);
  showHealth(problemsOf(fleet));
  document.body.classList.remove("stale");
}

repeat(FLEET_PERIOD_MS, followFleet, (error) => {
  showHealth([`Disconnected: ${error.message}`]);
  document.body.classList.add("stale");
});
