// @ts-check
// Draws the grid: each cell in its owner's colour, with its count.

import { compact, plural } from "../shared/format.js";

/** @import { Cell } from "./api.js" */
/** @import { Camera } from "./camera.js" */

/** The least side of a cell, in pixels, at which each of these is drawn. */
const BORDER_PIXELS = 14;
const COUNT_PIXELS = 40;
const OWNER_PIXELS = 56;
const CAPTION_PIXELS = 190;

/**
 * A world server's colour. Hues step by the golden ratio, so that near ids differ, and keep clear of
 * the red of a cell that nobody serves.
 * @param {number | null} owner @param {number} lightness @param {number} opacity
 */
export function ownerColour(owner, lightness = 76, opacity = 1) {
  const [chroma, hue] = owner === null ? [0.23, 22] : [0.13, 150 + 165 * ((0.5 + owner * 0.618034) % 1)];
  return `oklch(${lightness}% ${chroma} ${hue.toFixed()} / ${opacity})`;
}

/**
 * @param {CanvasRenderingContext2D} context @param {Camera} camera @param {Cell[]} cells
 * @param {boolean} showsCounts Whether counts stand in for the players themselves.
 */
export function drawCells(context, camera, cells, showsCounts) {
  const fullest = cells.reduce((most, cell) => Math.max(most, cell.players ?? 0), 1);
  for (const index of camera.cellsInView()) {
    const { owner, players } = cells[index];
    const { left, top, side } = squareOf(camera, index);
    const server = players === null ? null : owner;
    const weight = players === null ? 0.5 : showsCounts ? 0.08 + (0.72 * players) / fullest : 0.17;
    context.fillStyle = ownerColour(server, 60, weight);
    context.fillRect(left, top, side, side);
    if (side >= BORDER_PIXELS) {
      context.strokeStyle = ownerColour(server, 76, 0.45);
      context.strokeRect(left + 1, top + 1, side - 2, side - 2);
    }
    if (side >= COUNT_PIXELS && side < CAPTION_PIXELS) {
      drawCount(context, cells[index], left + side / 2, top + side / 2, side);
    }
  }
}

/**
 * What takes the place of counts once cells are large. It goes over the players.
 * @param {CanvasRenderingContext2D} context @param {Camera} camera @param {Cell[]} cells
 */
export function drawCaptions(context, camera, cells) {
  if (squareOf(camera, 0).side < CAPTION_PIXELS) return;
  for (const index of camera.cellsInView()) {
    const { owner, players } = cells[index];
    const title = owner === null ? `Cell ${index}` : `Cell ${index} · world server ${owner}`;
    const state = owner === null ? "no owner" : players === null ? "not served" : plural(players, "player");
    drawCaption(context, [title, state], ownerColour(players === null ? null : owner, 82), squareOf(camera, index));
  }
}

/** Where a cell is, in pixels. @param {Camera} camera @param {number} index */
function squareOf(camera, index) {
  const { origin, cell_metres, columns } = camera.grid;
  const left = camera.left(origin[0] + (index % columns) * cell_metres);
  const top = camera.top(origin[1] + Math.floor(index / columns) * cell_metres);
  return { left, top, side: cell_metres * camera.scale };
}

/**
 * In the corner of the part of a cell that is in view.
 * @param {CanvasRenderingContext2D} context @param {string[]} lines @param {string} colour
 * @param {{ left: number, top: number, side: number }} square
 */
function drawCaption(context, lines, colour, { left, top, side }) {
  context.font = "11px system-ui, sans-serif";
  context.textAlign = "left";
  const width = Math.max(...lines.map((line) => context.measureText(line).width)) + 14;
  const x = Math.min(Math.max(left, 0) + 7, left + side - width - 7);
  const y = Math.min(Math.max(top, 0) + 7, top + side - 45);
  context.fillStyle = "#0a0e15eb";
  context.beginPath();
  context.roundRect(x, y, width, 38, 5);
  context.fill();
  context.fillStyle = colour;
  context.fillText(lines[0], x + 7, y + 15);
  context.fillStyle = "#e4ebf5";
  context.fillText(lines[1], x + 7, y + 30);
}

/** @param {CanvasRenderingContext2D} context @param {Cell} cell @param {number} x @param {number} y @param {number} side */
function drawCount(context, { owner, players }, x, y, side) {
  const namesOwner = side >= OWNER_PIXELS;
  context.textAlign = "center";
  context.font = `600 ${Math.min(side / 4.2, 20)}px system-ui, sans-serif`;
  context.fillStyle = "#ffffff";
  context.fillText(compact(players), x, y + (namesOwner ? 1 : 4));
  if (!namesOwner) return;
  context.font = "9.5px system-ui, sans-serif";
  context.fillStyle = "#ffffffb0";
  context.fillText(owner === null ? "no owner" : `server ${owner}`, x, y + 15);
}
