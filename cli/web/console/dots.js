// @ts-check
// Draws players and their names.

/** @import { Camera } from "./camera.js" */
/** @import { Crowd } from "./crowd.js" */

/** More than this are written straight into the canvas's pixels, for a fraction of the cost. */
const MAX_CIRCLES = 1500;
const COLOUR = [255, 217, 138];
const [COLOUR_WORD] = new Uint32Array(new Uint8Array([...COLOUR, 255]).buffer);
const LABEL_HEIGHT = 16;
const MAX_LABEL_PIXELS = 180;

/** The indices of the players who are in view. @param {Camera} camera @param {Crowd} crowd */
export function inView(camera, { size, x, z }) {
  const [west, east, north, south] = [
    camera.xAt(0),
    camera.xAt(camera.width),
    camera.zAt(0),
    camera.zAt(camera.height),
  ];
  const indices = [];
  for (let index = 0; index < size; index++) {
    if (x[index] >= west && x[index] <= east && z[index] >= north && z[index] <= south) indices.push(index);
  }
  return indices;
}

/**
 * Replaces all that the canvas shows.
 * @param {CanvasRenderingContext2D} context @param {Camera} camera @param {Crowd} crowd @param {number[]} indices
 */
export function drawDots(context, camera, crowd, indices) {
  if (indices.length > MAX_CIRCLES) return drawSpecks(context, camera, crowd, indices);
  const { x, z, dx, dz } = crowd;
  context.clearRect(0, 0, camera.width, camera.height);
  context.fillStyle = context.strokeStyle = `rgb(${COLOUR})`;
  const radius = Math.max(indices.length > 300 ? 2 : 3.2, 0.4 * camera.scale);
  context.lineWidth = radius / 2;
  for (const index of indices) {
    const [left, top] = [camera.left(x[index]), camera.top(z[index])];
    context.beginPath();
    context.arc(left, top, radius, 0, 2 * Math.PI);
    context.fill();
    const way = Math.hypot(dx[index], dz[index]);
    if (radius < 3 || way < 0.1) continue;
    context.beginPath();
    context.moveTo(left, top);
    context.lineTo(left + (2.2 * radius * dx[index]) / way, top + (2.2 * radius * dz[index]) / way);
    context.stroke();
  }
}

/** Kept from frame to frame. */
let sheet = new ImageData(1, 1);

/** @param {CanvasRenderingContext2D} context @param {Camera} camera @param {Crowd} crowd @param {number[]} indices */
function drawSpecks(context, camera, { x, z }, indices) {
  const { width, height } = context.canvas;
  if (sheet.width !== width || sheet.height !== height) sheet = new ImageData(width, height);
  const pixels = new Uint32Array(sheet.data.buffer).fill(0);
  const ratio = width / camera.width;
  const side = Math.max(Math.round((indices.length > 20_000 ? 1 : 2) * ratio), 1);
  for (const index of indices) {
    const left = Math.min(Math.floor(camera.left(x[index]) * ratio), width - side);
    const corner = Math.floor(camera.top(z[index]) * ratio) * width + left;
    for (let row = 0; row < side; row++) {
      for (let column = 0; column < side; column++) pixels[corner + row * width + column] = COLOUR_WORD;
    }
  }
  context.putImageData(sheet, 0, 0);
}

/**
 * Writes each label over its player, unless it would cover an earlier one.
 * @param {CanvasRenderingContext2D} context @param {Camera} camera @param {Crowd} crowd
 * @param {{ index: number, text: string, isMarked: boolean }[]} labels
 */
export function drawLabels(context, camera, crowd, labels) {
  /** @type {{ left: number, top: number, width: number }[]} */
  const placed = [];
  const clearance = Math.max(8, 0.4 * camera.scale + 5);
  context.font = "11px system-ui, sans-serif";
  context.textAlign = "center";
  context.strokeStyle = "#ffffff";
  context.lineWidth = 1.5;
  for (const { index, text, isMarked } of labels) {
    const [left, top] = [camera.left(crowd.x[index]), camera.top(crowd.z[index])];
    if (isMarked) {
      context.beginPath();
      context.arc(left, top, clearance, 0, 2 * Math.PI);
      context.stroke();
    }
    const width = Math.min(context.measureText(text).width, MAX_LABEL_PIXELS) + 8;
    const covers = (/** @type {(typeof placed)[number]} */ other) =>
      Math.abs(other.left - left) < (other.width + width) / 2 && Math.abs(other.top - top) < LABEL_HEIGHT;
    if (placed.some(covers)) continue;
    placed.push({ left, top, width });
    context.fillStyle = "#0a0e15b8";
    context.fillRect(left - width / 2, top - clearance - LABEL_HEIGHT - 2, width, LABEL_HEIGHT);
    context.fillStyle = "#e4ebf5";
    context.fillText(text, left, top - clearance - 6, MAX_LABEL_PIXELS);
  }
}
