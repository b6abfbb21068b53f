// Building blocks. Every string goes into the page as a text node, so a name can never become markup.

import { askAs } from "./api.js";

const REST = 10; // a part rests this many times as long as it took to load, so open pages cannot keep the service busy
const LONGEST_REST = 120000; // milliseconds
const LONGEST_FILE_NAME = 80;

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => [children].flat(Infinity).filter((child) => child != null && child !== false);

// A link whose address is worked out when it is used, so that it keeps what was typed after it was drawn.
export function link(tag, target, attributes, ...children) {
  const element = h(tag, { href: target(), ...attributes }, children);
  const renew = () => (element.href = target());
  for (const type of ["click", "pointerenter", "focus"]) element.addEventListener(type, renew);
  return element;
}

export const note = (...words) => h("p.note", {}, words);

export const section = (title, words, ...content) =>
  h("section", {}, h("h2", {}, title), words && note(words), content);

export const empty = (title, hint) => h("div.state", {}, h("strong", {}, title), hint && h("p", {}, hint));

export const failed = (error, retry) =>
  h("div.state.error", { role: "alert" },
    h("strong", {}, error.status === 422 ? "This cannot be answered" : "Something went wrong"),
    h("p", {}, error.message),
    error.status !== 422 && h("button", { type: "button", onclick: retry }, "Try again"));

// A part of the page that loads by itself, and that the page loads again when events have arrived.
// `load` gets a function that loads the part again at once.
export function panel(load, lines = 5) {
  const element = h("div.panel");
  let rested, due = false;
  const draw = async () => {
    const content = await Promise.resolve(draw).then(load).catch((error) => failed(error, () => fill(false)));
    keepingFocus(element, () => element.replaceChildren(...present(content)));
    element.removeAttribute("aria-busy");
    element.dispatchEvent(new Event("filled", { bubbles: true }));
  };
  const fill = async (quietly) => {
    const began = performance.now();
    if (!quietly) {
      element.setAttribute("aria-busy", "true");
      element.replaceChildren(h("div.loading", { role: "status", "aria-label": "Loading" },
        Array.from({ length: lines }, () => h("span"))));
    }
    await draw();
    await new Promise((resume) => setTimeout(resume, Math.min(REST * (performance.now() - began), LONGEST_REST)));
  };
  element.addEventListener("refresh", () => {
    if (due) return;
    due = true;
    rested = rested.then(() => ((due = false), element.isConnected && fill(true)));
  });
  rested = fill(false);
  return element;
}

const identity = (element) =>
  element.id || element.dataset.key || `${element.tagName} ${element.getAttribute("href") ?? element.textContent}`;
let awaited; // the identity of an element that had the focus, and whose heir is still loading

// Run `change`, and give the focus to the element that takes the place of the one that had it.
export function keepingFocus(root, change) {
  const active = document.activeElement;
  if (active !== document.body) awaited = active !== root && root.contains(active) && identity(active);
  change();
  if (!awaited) return;
  const focusable = root.querySelectorAll("a, button, input, select, summary, [tabindex]");
  const heir = [...focusable].find((element) => identity(element) === awaited);
  heir?.focus({ preventScroll: true });
  if (heir) awaited = null;
}

// A button that saves an answer. The file is named after the question and the names in it.
export function download(label, name, options, format) {
  const save = async ({ currentTarget: button }) => {
    const { subject, relation, object, cause, name: entity, by, within, time } = options;
    const words = JSON.stringify([name, entity, cause, subject, relation, object, by, within, time].filter(Boolean));
    const stem = words.match(/[\p{L}\p{M}\p{N}]+/gu).join("-").slice(0, LONGEST_FILE_NAME);
    try {
      const href = URL.createObjectURL(new Blob([await askAs(format, name, options)]));
      h("a", { href, download: `${stem}.${format}` }).click();
      URL.revokeObjectURL(href);
    } catch (error) {
      flash(button, error.status ? "That failed" : "No connection", label);
    }
  };
  return h("button.plain", { type: "button", "data-key": JSON.stringify([name, options]), onclick: save }, label);
}

export function flash(button, words, label) {
  button.textContent = words;
  setTimeout(() => (button.textContent = label), 1800);
}
