// The module's one kind of error, and checks of arguments that WebAssembly would silently convert.

/** @import * as api from "../playsmith.js" */

/** @implements {api.PlaysmithError} */
export class PlaysmithError extends Error {
  /** @param {api.ErrorCode} code @param {string} message @param {{cause?: unknown}} [options] */
  constructor(code, message, options) {
    super(message, options);
    this.name = "PlaysmithError";
    this.code = code;
  }
}

/** @param {string} name @param {string} expected @param {unknown} value */
export function badArgument(name, expected, value) {
  let shown = typeof value === "string" ? JSON.stringify(value.slice(0, 40)) : value;
  if (Object(value) === value) shown = Object.prototype.toString.call(value);
  return new PlaysmithError("bad-argument", `${name} must be ${expected}, not ${String(shown)}.`);
}

/** @param {string} name @param {unknown} value @param {number} least @param {number} most */
export function checkNumber(name, value, least, most, whole = false) {
  if (typeof value === "number" && value >= least && value <= most && !(whole && value % 1)) {
    return value;
  }
  throw badArgument(name, `a ${whole ? "whole " : ""}number from ${least} to ${most}`, value);
}

/** @template {object} T @param {T} options @param {readonly (keyof T)[]} names */
export function checkOptions(options, names) {
  if (typeof options !== "object" || !options) throw badArgument("Options", "an object", options);
  for (const name in options) {
    if (!names.includes(name)) throw badArgument("An option", names.join(" or "), name);
  }
  return options;
}

/** @param {string} name @param {unknown} value */
export function checkBytes(name, value) {
  if (ArrayBuffer.isView(value)) {
    return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  }
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  throw badArgument(name, "a Uint8Array or an ArrayBuffer", value);
}
