// program_server.c for the WebAssembly module that its argument names.

import { readFileSync, readSync, writeSync } from "node:fs";

const { process } = globalThis; // importing it would make the standard streams non-blocking

const { exports } = (await WebAssembly.instantiate(readFileSync(process.argv[2]))).instance;
exports.memory.grow(1024);
const { buffer } = exports.memory;

function transfer(move, file, bytes) {
  for (let done = 0; done < bytes.length; ) {
    const count = move(file, bytes, done, bytes.length - done);
    if (!count) process.exit();
    done += count;
  }
}

for (;;) {
  const sizes = new Uint32Array(4);
  transfer(readSync, 0, new Uint8Array(sizes.buffer));
  const blocks = new Uint32Array(buffer, exports.__heap_base.value, 3);
  let end = blocks.byteOffset + blocks.byteLength;
  const [words, ...parts] = Array.from(sizes, (size) => {
    end += 4 * size;
    return new Uint8Array(buffer, end - 4 * size, 4 * size);
  });
  for (const part of [words, ...parts]) transfer(readSync, 0, part);
  blocks.set(parts.map((part) => part.byteOffset));
  exports.shim_run(0, words.byteOffset, blocks.byteOffset);
  for (const part of parts) transfer(writeSync, 1, part);
}
