// @ts-check
// Who the players on the map are. Each is looked up when it is first wanted, and then rarely.

import { fetchIdentities } from "./api.js";

/** @import { Identity } from "./api.js" */

const LIFETIME_MS = 20_000;

export class Names {
  /** No identity, for an entity that no player server has. @type {Map<string, { at: number, identity?: Identity }>} */
  #known = new Map();

  /** @param {string} id */
  identity(id) {
    return this.#known.get(id)?.identity;
  }

  /** @param {string} id */
  label(id) {
    return this.identity(id)?.name || `#${id}`;
  }

  /** Looks up those of `ids` that it does not freshly know, and forgets stale others. @param {string[]} ids */
  async learn(ids) {
    const at = performance.now();
    const isStale = (/** @type {string} */ id) => at - (this.#known.get(id)?.at ?? -Infinity) > LIFETIME_MS;
    for (const id of this.#known.keys()) {
      if (isStale(id) && !ids.includes(id)) this.#known.delete(id);
    }
    const wanted = ids.filter(isStale);
    if (wanted.length === 0) return;
    const found = await fetchIdentities(wanted);
    for (const id of wanted) this.#known.set(id, { at, identity: found.find(({ player }) => player === id) });
  }
}
