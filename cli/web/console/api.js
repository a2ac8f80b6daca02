// @ts-check
// What the page asks of the program that serves it.

/** @typedef {{ origin: [number, number], cell_metres: number, columns: number, rows: number }} Grid */
/**
 * @typedef {object} World
 * @property {Grid} grid
 * @property {number} tick_hz
 * @property {string | null} level Its digest, if there are pictures of it.
 * @property {boolean} is_one_process
 * @property {number} max_players The most that may be followed at once.
 * @property {number} max_cells
 */
/** @typedef {{ mean_ms: number, p99_ms: number }} Latency */
/**
 * @typedef {object} Traffic
 * @property {number | null} inputs_per_second
 * @property {number | null} states_per_second
 * @property {number | null} sent_bits_per_second
 * @property {number | null} source_bits_per_second
 * @property {Latency | null} round_trip
 * @property {Latency | null} tick
 */
/**
 * @typedef {object} Server
 * @property {string} role
 * @property {number} id
 * @property {string} admin
 * @property {string} state
 * @property {string | null} problem
 * @property {number | null} load
 * @property {number | null} capacity
 * @property {number | null} cpu_cores
 * @property {Traffic} traffic
 */
/** @typedef {{ owner: number | null, players: number | null }} Cell */
/** @typedef {Traffic & { time_ms: number, players: number, viewers: number }} Totals */
/**
 * @typedef {object} Fleet
 * @property {World} world
 * @property {number} time_ms
 * @property {string | null} problem
 * @property {Server[]} servers
 * @property {Cell[]} cells
 * @property {Totals[]} history
 */
/** @typedef {{ player: string, name: string | null, server: number }} Identity */

const TIMEOUT_MS = 15_000;

/** The page's own address may have a password in it, which a request's may not. @param {string} path */
export function urlOf(path) {
  return `${location.origin}${location.pathname}api/${path}`;
}

/** @param {string} path */
async function get(path) {
  const response = await fetch(urlOf(path), { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** Waits for a sample other than the one that is known. @param {number} knownMs @returns {Promise<Fleet>} */
export async function fetchFleet(knownMs) {
  return (await get(`fleet/${knownMs}`)).json();
}

/** The records that a `Crowd` takes, and how many cells did not answer. @param {number[]} cells */
export async function fetchPositions(cells) {
  const response = await get(`positions/${cells}`);
  return { records: await response.arrayBuffer(), silentCells: Number(response.headers.get("myriad-silent-cells")) };
}

/** @param {string[]} players @returns {Promise<Identity[]>} */
export async function fetchIdentities(players) {
  return (await get(`identities/${players}`)).json();
}

/**
 * Runs `step` over and over, at most once in `periodMs`, and only while the page can be seen.
 * @param {number} periodMs @param {() => Promise<void>} step @param {(error: Error) => void} onError
 */
export async function repeat(periodMs, step, onError) {
  for (;;) {
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    await Promise.all([step().catch(onError), new Promise((resolve) => setTimeout(resolve, periodMs))]);
  }
}
