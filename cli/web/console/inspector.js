// @ts-check
// The list of the players in view, and the card of the one that is selected.

import { byId, figure, html } from "../shared/dom.js";

/** @import { WorldMap } from "./map.js" */

/** How close choosing a player from the list brings the map, in pixels to a metre. */
const CLOSE_SCALE = 6;

export class Inspector {
  #map;
  #roll = byId("roll");
  /** What the list holds. It is rebuilt only when that changes, so that it can be clicked. */
  #listed = "";

  /** @param {WorldMap} map */
  constructor(map) {
    this.#map = map;
  }

  refresh() {
    const { named, names, crowd, cells } = this.#map;
    const rows = named.map((id) => ({ id, label: names.label(id), hasName: Boolean(names.identity(id)?.name) }));
    rows.sort((a, b) => Number(b.hasName) - Number(a.hasName));
    const isEmpty = crowd.size === 0 && cells.every((cell) => !cell.players);
    const hint = isEmpty ? "Nobody is playing." : "Zoom in on some players to list them.";
    const listed = JSON.stringify([rows, hint]);
    if (listed !== this.#listed) {
      const items = rows.length ? rows.map((row) => this.#row(row)) : [html("li", { class: "faint" }, hint)];
      this.#roll.replaceChildren(...items);
    }
    this.#listed = listed;
    this.#showSelected();
  }

  /** @param {{ id: string, label: string, hasName: boolean }} row */
  #row({ id, label, hasName }) {
    const note = html("span", { class: "faint" }, hasName ? `#${id}` : "");
    const button = html("button", { type: "button" }, html("bdi", {}, label), note);
    button.onclick = () => {
      const { camera } = this.#map;
      this.#map.selected = id;
      camera.zoom(Math.max(CLOSE_SCALE / camera.scale, 1));
    };
    return html("li", {}, button);
  }

  #showSelected() {
    const { selected, crowd, names, camera, cells } = this.#map;
    const card = byId("selected");
    card.hidden = selected === null;
    if (selected === null) return;
    const figures = [figure("Id", selected), figure("Player server", String(names.identity(selected)?.server ?? "–"))];
    const index = crowd.indexOf(selected);
    if (index >= 0) {
      const [x, z] = [crowd.x[index], crowd.z[index]];
      const cell = camera.cellAt(x, z);
      figures.push(
        figure("World server", String(cells[cell].owner ?? "–")),
        figure("Cell", String(cell)),
        figure("X, Z", `${x.toFixed(1)}, ${z.toFixed(1)}`),
      );
    } else {
      figures.push(figure("Where", "not on the map"));
    }
    card.replaceChildren(html("h3", {}, html("bdi", {}, names.label(selected))), html("dl", {}, ...figures));
  }
}
