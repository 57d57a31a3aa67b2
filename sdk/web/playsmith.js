// Playsmith's native runtime for browsers and Node. playsmith.d.ts is the manual.

export { learn, open } from "./src/behavior.js";
export { PlaysmithError } from "./src/errors.js";
