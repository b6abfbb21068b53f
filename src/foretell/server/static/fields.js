// Controls. Each shows one parameter of the address, and changes it.

import { model } from "./api.js";
import { h } from "./parts.js";
import { picker } from "./picker.js";
import { UNCHOSEN, changed, go } from "./route.js";
import { moment } from "./words.js";

export const set = (values) => go(changed({ ...UNCHOSEN, ...values }));

export const controls = (...fields) => h("div.controls", {}, fields);

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

export const nameField = (label, name, side, values, placeholder) =>
  field(label, picker({
    id: name, label, sides: [side], value: values[name], placeholder, onpick: (offer) => set({ [name]: offer?.name }),
  }));

export const select = (label, name, options, current) =>
  field(label, h("select", { id: name, onchange: (event) => set({ [name]: event.target.value }) },
    options.map(([value, words]) => h("option", { value, selected: value === current }, words))));

// It takes effect on Enter, or on leaving the field.
export const asOf = (values) =>
  model.now != null && field("As of", h("input", {
    id: "time", value: values.time, placeholder: moment(model.now), autocomplete: "off", spellcheck: "false",
    onchange: (event) => set({ time: event.target.value.trim() }),
  }));

export const horizon = (values) => values.within ?? model.horizon;

export const roundHorizon = (values) => model.horizons.find(({ within }) => within === horizon(values));

export const horizonWords = (values) => roundHorizon(values)?.words ?? horizon(values);

// A few round horizons, and a field for any other. The open forecast stays open.
export function horizons(values) {
  const hint = `Another horizon, ${model.dated ? "such as 36h or 2 weeks" : "as a number"}`;
  const button = ({ within, words }) =>
    h("button", {
      type: "button", id: `within-${within}`, "aria-pressed": String(within === horizon(values)),
      onclick: () => go(changed({ within })),
    }, model.dated ? words : within);
  const other = h("input", {
    id: "within", placeholder: "Other", title: hint, "aria-label": hint, autocomplete: "off",
    value: roundHorizon(values) ? null : horizon(values),
    onchange: (event) => go(changed({ within: event.target.value.trim() })),
  });
  return controls(h("div.choice", { role: "group", "aria-label": "Horizon" }, model.horizons.map(button), other));
}
