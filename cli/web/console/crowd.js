// @ts-check
// The players that the map follows, gliding from where each was drawn to where it was last seen.

/** A record is four 32-bit words: the low and high halves of an id, then X and Z in millimetres. */
const WORDS = 4;
/** A player that has come further than this is taken to have teleported. */
const MAX_GLIDE_METRES = 30;
const MAX_GLIDE_MS = 1500;

export class Crowd {
  size = 0;
  /** Where each is to be drawn, in metres. */
  x = new Float64Array();
  z = new Float64Array();
  /** The whole way of its present glide. */
  dx = new Float64Array();
  dz = new Float64Array();
  #ids = new BigUint64Array();
  #words = new Uint32Array();
  #began = 0;
  #glideMs = 1;
  #progress = 0;

  /** @param {ArrayBuffer} records By rising id. @param {number} now */
  update(records, now) {
    const [words, signed, old] = [new Uint32Array(records), new Int32Array(records), this.#words];
    const size = words.length / WORDS;
    const [x, z, dx, dz] = Array.from({ length: 4 }, () => new Float64Array(size));
    // Both lists are in order, so one pass pairs them.
    const order = (/** @type {number} */ was, /** @type {number} */ is) =>
      old[was * WORDS + 1] - words[is * WORDS + 1] || old[was * WORDS] - words[is * WORDS];
    for (let is = 0, was = 0; is < size; is++) {
      const toX = signed[is * WORDS + 2] / 1000;
      const toZ = signed[is * WORDS + 3] / 1000;
      while (was < this.size && order(was, is) < 0) was++;
      const isKnown = was < this.size && order(was, is) === 0;
      const glides = isKnown && Math.abs(toX - this.x[was]) + Math.abs(toZ - this.z[was]) < MAX_GLIDE_METRES;
      x[is] = glides ? this.x[was] : toX;
      z[is] = glides ? this.z[was] : toZ;
      dx[is] = toX - x[is];
      dz[is] = toZ - z[is];
    }
    Object.assign(this, { size, x, z, dx, dz });
    [this.#words, this.#ids] = [words, new BigUint64Array(records)];
    // Somewhat longer than the last wait, so that a late answer stops nobody.
    this.#glideMs = Math.min(1.3 * (now - this.#began) + 1, MAX_GLIDE_MS);
    [this.#began, this.#progress] = [now, 0];
  }

  /** @param {number} now */
  advance(now) {
    const step = Math.min(Math.max(now - this.#began, 0) / this.#glideMs, 1) - this.#progress;
    this.#progress += step;
    const { x, z, dx, dz } = this;
    for (let index = 0; index < this.size; index++) {
      x[index] += dx[index] * step;
      z[index] += dz[index] * step;
    }
  }

  /** @param {number} index */
  idOf(index) {
    return String(this.#ids[2 * index]);
  }

  /** Or -1. @param {string} id */
  indexOf(id) {
    const wanted = BigInt(id);
    let [low, high] = [0, this.size];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#ids[2 * middle] < wanted) low = middle + 1;
      else high = middle;
    }
    return this.#ids[2 * low] === wanted ? low : -1;
  }

  /** The index of the nearest within `reach`, or -1. @param {number} x @param {number} z @param {number} reach */
  nearest(x, z, reach) {
    let [best, least] = [-1, reach ** 2];
    for (let index = 0; index < this.size; index++) {
      const squared = (this.x[index] - x) ** 2 + (this.z[index] - z) ** 2;
      if (squared < least) [best, least] = [index, squared];
    }
    return best;
  }
}
