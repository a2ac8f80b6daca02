// @ts-check
// Which part of the world the map shows. X runs to the right and Z down, in metres.

/** @import { Grid } from "./api.js" */

const MAX_PIXELS_PER_METRE = 40;
/** The time in which a zoom covers about two thirds of its way. */
const EASE_MS = 70;

/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Camera {
  /** The point at the middle of the map. */
  x = 0;
  z = 0;
  /** Pixels to a metre. */
  scale = 1;
  width = 1;
  height = 1;
  /** Whether it keeps the whole grid in view as the map changes size. */
  #isFitted = true;
  /** @type {{ scale: number, left: number, top: number } | null} */
  #zoom = null;

  /** @param {Grid} grid */
  constructor(grid) {
    this.grid = grid;
  }

  /** @param {number} width @param {number} height */
  resize(width, height) {
    [this.width, this.height] = [Math.max(width, 1), Math.max(height, 1)];
    if (this.#isFitted) this.fit();
  }

  get isZooming() {
    return this.#zoom !== null;
  }

  get #fittedScale() {
    const { cell_metres, columns, rows } = this.grid;
    return (0.94 * Math.min(this.width / columns, this.height / rows)) / cell_metres;
  }

  /** @param {number} scale */
  #allowed(scale) {
    return clamp(scale, this.#fittedScale / 2, Math.max(MAX_PIXELS_PER_METRE, this.#fittedScale));
  }

  fit() {
    const { origin, cell_metres, columns, rows } = this.grid;
    this.lookAt(origin[0] + (columns * cell_metres) / 2, origin[1] + (rows * cell_metres) / 2, this.#fittedScale);
    [this.#isFitted, this.#zoom] = [true, null];
  }

  /** @param {number} x @param {number} z @param {number} scale */
  lookAt(x, z, scale = this.scale) {
    const { origin, cell_metres, columns, rows } = this.grid;
    this.x = clamp(x, origin[0] - cell_metres, origin[0] + (columns + 1) * cell_metres);
    this.z = clamp(z, origin[1] - cell_metres, origin[1] + (rows + 1) * cell_metres);
    this.scale = this.#allowed(scale);
    this.#isFitted = false;
  }

  /** Drags the world by some pixels. @param {number} right @param {number} down */
  pan(right, down) {
    this.lookAt(this.x - right / this.scale, this.z - down / this.scale);
  }

  /** Begins a zoom about a pixel. @param {number} factor @param {number} left @param {number} top */
  zoom(factor, left = this.width / 2, top = this.height / 2) {
    this.#zoom = { scale: this.#allowed((this.#zoom ?? this).scale * factor), left, top };
  }

  /** @param {number} elapsedMs */
  advance(elapsedMs) {
    if (!this.#zoom) return;
    const { scale: goal, left, top } = this.#zoom;
    const isThere = Math.abs(goal / this.scale - 1) < 0.002;
    const scale = isThere ? goal : goal * (this.scale / goal) ** Math.exp(-elapsedMs / EASE_MS);
    const [x, z] = [this.xAt(left), this.zAt(top)];
    this.lookAt(x - (left - this.width / 2) / scale, z - (top - this.height / 2) / scale, scale);
    if (isThere) this.#zoom = null;
  }

  /** @param {number} x */
  left(x) {
    return (x - this.x) * this.scale + this.width / 2;
  }

  /** @param {number} z */
  top(z) {
    return (z - this.z) * this.scale + this.height / 2;
  }

  /** @param {number} left */
  xAt(left) {
    return (left - this.width / 2) / this.scale + this.x;
  }

  /** @param {number} top */
  zAt(top) {
    return (top - this.height / 2) / this.scale + this.z;
  }

  /** The outer cells reach outward without end. @param {number} x @param {number} z */
  cellAt(x, z) {
    const { origin, cell_metres, columns, rows } = this.grid;
    const column = clamp(Math.floor((x - origin[0]) / cell_metres), 0, columns - 1);
    return clamp(Math.floor((z - origin[1]) / cell_metres), 0, rows - 1) * columns + column;
  }

  cellsInView() {
    const { columns } = this.grid;
    const first = this.cellAt(this.xAt(0), this.zAt(0));
    const last = this.cellAt(this.xAt(this.width), this.zAt(this.height));
    const cells = [];
    for (let start = first; start <= last; start += columns) {
      for (let cell = start; cell <= start + ((last - first) % columns); cell++) cells.push(cell);
    }
    return cells;
  }
}
