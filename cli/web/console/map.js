// @ts-check
// The map: the level and the cells on one canvas, which is redrawn when they change, and the players on another.

import { byId } from "../shared/dom.js";
import { count, metres, plural, roundStep } from "../shared/format.js";
import { fetchPositions } from "./api.js";
import { Camera } from "./camera.js";
import { drawCaptions, drawCells } from "./cells.js";
import { Crowd } from "./crowd.js";
import { drawDots, drawLabels, inView } from "./dots.js";
import { steerByKeys, steerByPointer } from "./gestures.js";
import { Names } from "./names.js";
import { Terrain } from "./terrain.js";

/** @import { Cell, World } from "./api.js" */

/** With more players than this in view, only those that are pointed at have their names looked up. */
const MAX_NAMED = 150;
/** From further out than this, in pixels to a metre, a player without a name has no label. */
const ID_LABEL_SCALE = 2.5;
const PICK_PIXELS = 14;
/** With no more cells than this in view, the empty ones are read too, so that a newcomer shows at once. */
const FEW_CELLS = 9;

/** @param {string} id */
function contextOf(id) {
  const context = /** @type {HTMLCanvasElement} */ (byId(id)).getContext("2d");
  if (!context) throw new Error("this browser has no 2D canvas");
  return context;
}

export class WorldMap {
  crowd = new Crowd();
  names = new Names();
  /** @type {Cell[]} */
  cells = [];
  /** The player that the camera follows. @type {string | null} */
  selected = null;
  /** The players in view, unless there are too many to name. @type {string[]} */
  named = [];
  #world;
  #ground = contextOf("ground");
  #dots = contextOf("dots");
  #terrain = new Terrain(() => this.#spoilGround());
  /** The view that the ground was drawn for. */
  #drawnFor = "";
  #showsCounts = false;
  #lastFrame = 0;
  /** @type {[number, number] | null} */
  #pointer = null;

  /** @param {World} world @param {Cell[]} cells */
  constructor(world, cells) {
    this.#world = world;
    this.cells = cells;
    this.camera = new Camera(world.grid);
    this.#resize();
    this.#listen();
    requestAnimationFrame((now) => this.#frame(now));
  }

  #listen() {
    const { camera } = this;
    const surface = this.#dots.canvas;
    /** @type {import("./gestures.js").Listener} */
    const listener = {
      hover: (at) => (this.#pointer = at),
      click: (at) => (this.selected = this.#playerAt(at)),
      leave: () => (this.selected = null),
    };
    steerByPointer(surface, camera, listener);
    steerByKeys(surface, camera, listener);
    new ResizeObserver(() => this.#resize()).observe(surface);
    byId("zoom-in").onclick = () => camera.zoom(2);
    byId("zoom-out").onclick = () => camera.zoom(0.5);
    byId("fit").onclick = () => {
      listener.leave();
      camera.fit();
    };
  }

  #resize() {
    const { clientWidth, clientHeight } = this.#dots.canvas;
    for (const context of [this.#ground, this.#dots]) {
      context.canvas.width = clientWidth * devicePixelRatio;
      context.canvas.height = clientHeight * devicePixelRatio;
      context.scale(devicePixelRatio, devicePixelRatio);
    }
    this.camera.resize(clientWidth, clientHeight);
    this.#spoilGround();
  }

  #spoilGround() {
    this.#drawnFor = "";
  }

  /** @param {Cell[]} cells */
  setCells(cells) {
    this.cells = cells;
    this.#spoilGround();
  }

  /** Fetches the players of the cells in view, unless they are too many. Returns what is shown, in words. */
  async refresh() {
    const { max_players, max_cells } = this.#world;
    const served = this.camera.cellsInView().filter((cell) => this.cells[cell].players !== null);
    const wanted = served.filter((cell) => served.length <= FEW_CELLS || this.cells[cell].players);
    const total = wanted.reduce((sum, cell) => sum + (this.cells[cell].players ?? 0), 0);
    const showsCounts = total > max_players || wanted.length > max_cells;
    const nobody = { records: new ArrayBuffer(0), silentCells: 0 };
    const { records, silentCells } = showsCounts || wanted.length === 0 ? nobody : await fetchPositions(wanted);
    this.crowd.update(records, performance.now());
    if (showsCounts !== this.#showsCounts) this.#spoilGround();
    this.#showsCounts = showsCounts;
    const visible = inView(this.camera, this.crowd);
    this.named = visible.length > MAX_NAMED ? [] : visible.map((index) => this.crowd.idOf(index));
    if (showsCounts) {
      const limit = total > max_players ? `${count(max_players)} players` : `${max_cells} cells`;
      return `${plural(total, "player")} in ${plural(wanted.length, "cell")}. Zoom in to ${limit} or fewer to see each`;
    }
    return `${plural(visible.length, "player")} in view${silentCells ? `. No answer from ${plural(silentCells, "cell")}` : ""}`;
  }

  /** Looks up the players that have labels. */
  learnNames() {
    return this.names.learn([...this.#marked(), ...this.named]);
  }

  /** @param {[number, number]} pixel */
  #playerAt([left, top]) {
    const { camera, crowd } = this;
    const index = crowd.nearest(camera.xAt(left), camera.zAt(top), PICK_PIXELS / camera.scale + 0.4);
    return index < 0 ? null : crowd.idOf(index);
  }

  #marked() {
    return [this.selected, this.#pointer && this.#playerAt(this.#pointer)].filter((id) => id !== null);
  }

  /** @param {number} now */
  #frame(now) {
    requestAnimationFrame((next) => this.#frame(next));
    const { camera, crowd, names } = this;
    crowd.advance(now);
    camera.advance(now - this.#lastFrame);
    this.#lastFrame = now;
    const followed = this.selected === null ? -1 : crowd.indexOf(this.selected);
    if (followed >= 0) camera.lookAt(crowd.x[followed], crowd.z[followed]);

    const view = `${camera.x},${camera.z},${camera.scale},${camera.isZooming}`;
    if (view !== this.#drawnFor) this.#drawGround();
    this.#drawnFor = view;

    const marked = this.#marked();
    const labelled = this.named.filter((id) => camera.scale >= ID_LABEL_SCALE || names.identity(id)?.name);
    const labels = [...marked, ...labelled]
      .map((id) => ({ index: crowd.indexOf(id), text: names.label(id), isMarked: marked.includes(id) }))
      .filter(({ index }) => index >= 0);
    drawDots(this.#dots, camera, crowd, inView(camera, crowd));
    drawCaptions(this.#dots, camera, this.cells);
    drawLabels(this.#dots, camera, crowd, labels);
  }

  #drawGround() {
    const { camera } = this;
    const context = this.#ground;
    context.fillStyle = "#0a0e15";
    context.fillRect(0, 0, camera.width, camera.height);
    if (this.#world.level !== null) this.#terrain.draw(context, camera);
    drawCells(context, camera, this.cells, this.#showsCounts);
    const length = roundStep(60 / camera.scale);
    byId("scale").textContent = metres(length);
    byId("scale").style.width = `${length * camera.scale}px`;
  }
}
