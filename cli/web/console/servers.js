// @ts-check
// The list of servers with their loads, and the verdict on them all.

import { html, swatch } from "../shared/dom.js";
import { bitRate, compact, cores, count, millis, plural } from "../shared/format.js";
import { ownerColour } from "./cells.js";

/** @import { Fleet, Server } from "./api.js" */

/** @typedef {{ name: string, unit: string, details: (server: Server, cells: number) => string[] }} Role */

/** @type {Record<string, Role>} */
const ROLES = {
  "world-server": {
    name: "World server",
    unit: "players",
    details: ({ traffic }, cells) => [plural(cells, "cell"), `tick ${millis(traffic.tick?.mean_ms)}`],
  },
  "player-server": {
    name: "Player server",
    unit: "players",
    details: ({ traffic }) => [`${compact(traffic.inputs_per_second)} inputs/s`],
  },
  relay: { name: "Relay", unit: "viewers", details: ({ traffic }) => [`${bitRate(traffic.sent_bits_per_second)} out`] },
  "join-server": { name: "Join server", unit: "seats", details: () => [] },
};

/** A bar changes colour past this share. */
const NEARLY_FULL = 0.85;

/** The servers by role, and within it those in trouble first. Each role's list stays, and so keeps its scroll. */
export class ServerList {
  #groups = Object.keys(ROLES).map((key) => ({ key, title: html("h2"), list: html("ul") }));

  /** @param {HTMLElement} parent */
  constructor(parent) {
    parent.append(...this.#groups.flatMap(({ title, list }) => [title, list]));
  }

  /** @param {Fleet} fleet */
  show(fleet) {
    /** @type {Map<number | null, number>} */
    const owned = new Map();
    for (const { owner } of fleet.cells) owned.set(owner, (owned.get(owner) ?? 0) + 1);
    for (const { key, title, list } of this.#groups) {
      const servers = fleet.servers.filter((server) => server.role === key);
      servers.sort((a, b) => Number(a.state === "ready") - Number(b.state === "ready"));
      title.textContent = `${ROLES[key].name}s · ${servers.length}`;
      list.replaceChildren(...servers.map((server) => serverRow(server, ROLES[key], owned.get(server.id) ?? 0, fleet)));
    }
  }
}

/** @param {Server} server @param {Role} role @param {number} cells @param {Fleet} fleet */
function serverRow(server, role, cells, { world }) {
  const { id, state, problem, load, capacity, cpu_cores, traffic } = server;
  const isWorld = server.role === "world-server";
  const mark = isWorld ? [swatch(ownerColour(id))] : [];
  const standing = state === "ready" ? [] : [html("b", { class: state === "draining" ? "warn" : "bad" }, ` ${state}`)];
  const amount = load === null ? "" : `${count(load)}${capacity ? ` / ${compact(capacity)}` : ""} ${role.unit}`;
  const cpu = world.is_one_process ? [] : [`${cores(cpu_cores)} cores`];
  // A world server has no set capacity. What it runs out of is the time between ticks.
  const share = isWorld ? ((traffic.tick?.mean_ms ?? 0) * world.tick_hz) / 1000 : (load ?? 0) / (capacity || 1);
  const bar = html("div", { class: "bar" });
  bar.style.setProperty("--share", `${100 * Math.min(share, 1)}%`);
  bar.style.setProperty("--fill", share > NEARLY_FULL ? "var(--warn)" : "var(--accent)");
  return html(
    "li",
    { class: "server", title: server.admin },
    html("span", {}, ...mark, `${role.name} ${id}`, ...standing),
    html("span", {}, amount),
    bar,
    html(
      "small",
      { class: problem ? "bad" : "faint" },
      problem ?? [...role.details(server, cells), ...cpu].join(" · "),
    ),
  );
}

/** What is wrong with the cluster, worst first. A server that drains is not. @param {Fleet} fleet */
export function problemsOf({ problem, servers, cells }) {
  const ailing = servers.filter(({ state }) => state !== "ready" && state !== "draining");
  const missing = Object.keys(ROLES).filter((role) => !servers.some((server) => server.role === role));
  const unserved = cells.filter((cell) => cell.players === null).length;
  return [
    ...(problem ? [problem] : []),
    ...ailing.map(({ role, id, state }) => `${ROLES[role]?.name ?? role} ${id} is ${state}`),
    ...missing.map((role) => `No ${ROLES[role].name.toLowerCase()}`),
    ...(unserved ? [`${plural(unserved, "cell")} not served`] : []),
  ];
}
