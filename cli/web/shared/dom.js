// @ts-check
// Builds elements. A string that is given as a child is always text, never markup.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {Node | string} Child */

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** A small square of colour. @param {string} colour */
export function swatch(colour) {
  const element = html("i", { class: "swatch" });
  element.style.background = colour;
  return element;
}

/** A term and its value, for a description list. @param {string} term @param {Child[]} value */
export function figure(term, ...value) {
  return html("div", {}, html("dt", {}, term), html("dd", {}, ...value));
}
