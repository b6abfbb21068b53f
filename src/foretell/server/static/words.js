// Numbers, times and names as text.

import { model } from "./api.js";

export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;

// Never 0% or 100%, which no forecast means. The digits are those of the views that the server draws.
export function percent(chance) {
  if (chance >= 0.995) return ">99%";
  if (chance < 0.0001) return "<0.01%";
  return `${(100 * chance).toFixed(chance >= 0.095 ? 0 : chance >= 0.00095 ? 1 : 2)}%`;
}

export function amount(value) {
  const size = Math.abs(value);
  const digits = size >= 99.5 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: size >= 1 ? 3 : 2 };
  return value.toLocaleString("en", digits);
}

export const moment = (time) => String(time ?? "").replace(/(?<=\d)T(?=\d)/, " ").replace(/(Z|\+00:00)$/, " UTC");

// What the user's own table calls the subject, the relation or the object.
export const column = (side, otherwise = side) => model.column_names[side]?.replaceAll("_", " ") ?? otherwise;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

// Without the controls by which a name could turn the text around it.
export const level = (name) => String(name).replace(/[\u202a-\u202e\u2066-\u2069]/g, "");
