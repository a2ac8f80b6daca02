// @ts-check
// Draws the level under the map, from tiles that are fetched as they come into view.

import { urlOf } from "./api.js";

/** @import { Camera } from "./camera.js" */

const TILE_PIXELS = 256;
const MAX_ZOOM = 16;
const MAX_TILES = 400;
/** Leaves the browser's other connections to the live figures. */
const MAX_LOADING = 2;
/** From further out than this, in metres to a pixel, a level is only speckle. */
const COARSEST_METRES = 6;

export class Terrain {
  /** The least lately drawn first. @type {Map<string, HTMLImageElement>} */
  #tiles = new Map();
  #loading = 0;
  #onLoad;

  /** @param {() => void} onLoad */
  constructor(onLoad) {
    this.#onLoad = onLoad;
  }

  /** @param {CanvasRenderingContext2D} context @param {Camera} camera */
  draw(context, camera) {
    if (camera.scale < 1 / COARSEST_METRES) return;
    const { origin, cell_metres, columns, rows } = camera.grid;
    const whole = Math.max(columns, rows) * cell_metres * camera.scale;
    const zoom = Math.min(Math.max(Math.ceil(Math.log2(whole / TILE_PIXELS) - 0.3), 0), MAX_ZOOM);
    const [side, left, top] = [whole / 2 ** zoom, camera.left(origin[0]), camera.top(origin[1])];
    const range = (/** @type {number} */ start, /** @type {number} */ length) => {
      const first = Math.max(Math.floor(-start / side), 0);
      const end = Math.min(Math.ceil((length - start) / side), 2 ** zoom);
      return Array.from({ length: end - first }, (_, index) => first + index);
    };
    const tiles = range(top, camera.height).flatMap((row) => range(left, camera.width).map((column) => [column, row]));
    const fromMiddle = (/** @type {number[]} */ [column, row]) =>
      Math.hypot(left + (column + 0.5) * side - camera.width / 2, top + (row + 0.5) * side - camera.height / 2);
    // A generated level runs on past the grid, where nobody can go.
    context.save();
    context.beginPath();
    context.rect(left, top, columns * cell_metres * camera.scale, rows * cell_metres * camera.scale);
    context.clip();
    for (const [column, row] of tiles.sort((a, b) => fromMiddle(a) - fromMiddle(b))) {
      if (!camera.isZooming) this.#request(`${zoom}/${column}/${row}`);
      // Whole pixels, or the seams would show.
      const [x, y] = [Math.round(left + column * side), Math.round(top + row * side)];
      const [right, bottom] = [Math.round(left + (column + 1) * side), Math.round(top + (row + 1) * side)];
      this.#drawBest(context, [zoom, column, row], [x, y, right - x, bottom - y]);
    }
    context.restore();
  }

  /**
   * Draws a tile, or until that has come, its part of a coarser one.
   * @param {CanvasRenderingContext2D} context @param {number[]} tile @param {[number, number, number, number]} place
   */
  #drawBest(context, [zoom, column, row], place) {
    for (let up = 0; up <= zoom; up++) {
      const key = `${zoom - up}/${column >> up}/${row >> up}`;
      const image = this.#tiles.get(key);
      if (!image?.complete || !image.naturalWidth) continue;
      this.#tiles.delete(key);
      this.#tiles.set(key, image);
      const part = TILE_PIXELS / 2 ** up;
      context.drawImage(image, (column % 2 ** up) * part, (row % 2 ** up) * part, part, part, ...place);
      return;
    }
  }

  /** @param {string} key */
  #request(key) {
    if (this.#tiles.has(key) || this.#loading >= MAX_LOADING) return;
    if (this.#tiles.size >= MAX_TILES) this.#tiles.delete(this.#tiles.keys().next().value ?? "");
    const image = new Image();
    this.#tiles.set(key, image);
    this.#loading++;
    image.onload = () => {
      this.#loading--;
      this.#onLoad();
    };
    image.onerror = () => {
      this.#loading--;
      this.#tiles.delete(key);
    };
    image.src = urlOf(`terrain/${key}`);
  }
}
