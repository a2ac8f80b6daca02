// @ts-check
// Moves the camera by mouse, touch and keyboard.

/** @import { Camera } from "./camera.js" */

/**
 * @typedef {object} Listener
 * @property {(at: [number, number] | null) => void} hover
 * @property {(at: [number, number]) => void} click
 * @property {() => void} leave The user has moved the map, or pressed Escape.
 */

/** A press that moves less than this is a click. */
const CLICK_PIXELS = 5;
const KEY_PIXELS = 80;

/** @param {HTMLElement} surface @param {Camera} camera @param {Listener} listener */
export function steerByPointer(surface, camera, listener) {
  /** @type {Map<number, [number, number]>} */
  const pressed = new Map();
  let travelled = 0;
  surface.addEventListener("pointerdown", (event) => {
    surface.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, [event.offsetX, event.offsetY]);
    travelled = 0;
  });
  surface.addEventListener("pointermove", ({ pointerId, offsetX: left, offsetY: top }) => {
    const before = pressed.get(pointerId);
    listener.hover(before ? null : [left, top]);
    if (!before) return;
    const other = [...pressed.values()].find((finger) => finger !== before);
    if (other) {
      const apart = (/** @type {number[]} */ [x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      camera.zoom(apart([left, top]) / apart(before), ...other);
    } else {
      camera.pan(left - before[0], top - before[1]);
    }
    travelled += Math.hypot(left - before[0], top - before[1]);
    if (travelled >= CLICK_PIXELS) listener.leave();
    pressed.set(pointerId, [left, top]);
  });
  surface.addEventListener("lostpointercapture", (event) => pressed.delete(event.pointerId));
  surface.addEventListener("pointerleave", () => listener.hover(null));
  surface.addEventListener("click", (event) => {
    if (travelled < CLICK_PIXELS) listener.click([event.offsetX, event.offsetY]);
  });
  surface.addEventListener("dblclick", (event) => camera.zoom(2.5, event.offsetX, event.offsetY));
  const onWheel = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    camera.zoom(Math.exp(-pixels / 300), event.offsetX, event.offsetY);
  };
  surface.addEventListener("wheel", onWheel, { passive: false });
}

/** @param {HTMLElement} surface @param {Camera} camera @param {Listener} listener */
export function steerByKeys(surface, camera, listener) {
  /** @type {Record<string, () => void>} */
  const moves = {
    ArrowLeft: () => camera.pan(KEY_PIXELS, 0),
    ArrowRight: () => camera.pan(-KEY_PIXELS, 0),
    ArrowUp: () => camera.pan(0, KEY_PIXELS),
    ArrowDown: () => camera.pan(0, -KEY_PIXELS),
    0: () => camera.fit(),
    Escape: () => {},
  };
  /** @type {Record<string, number>} */
  const zooms = { "+": 2, "=": 2, "-": 0.5 };
  surface.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in zooms) camera.zoom(zooms[event.key]);
    if (event.key in moves) {
      event.preventDefault();
      listener.leave();
      moves[event.key]();
    }
  });
}
