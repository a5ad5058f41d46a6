// Runs each `test_*` export in an instance of its own, and drives the frame loop as a page would.
// The module is given no clock, so a stray read of one panics.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const module = new WebAssembly.Module(readFileSync(process.argv[2]));

function instantiate() {
  const { exports } = new WebAssembly.Instance(module, {
    host: {
      // A panic cannot unwind here, so its message leaves as an exception.
      panicked(start, length) {
        throw new Error(new TextDecoder().decode(new Uint8Array(exports.memory.buffer, start, length)));
      },
    },
  });
  exports.init();
  return exports;
}

function frameLoop(wasm) {
  wasm.start();
  const deliveries = [];
  for (let frame = 1; frame <= 200; frame++) {
    const before = wasm.delivered();
    wasm.frame(20_000);
    if (wasm.delivered() > before) deliveries.push(frame);
  }
  // The scripts start in frame 1. A parcel leaves every 25 frames, and takes 5 and then one more.
  assert.deepEqual(deliveries, [32, 57, 82, 107, 132]);
  assert.equal(wasm.timed_out_in_frame(), 176);
  assert.equal(wasm.stop(), 1, "the coroutine that sleeps for ever is dropped with the executor");
}

const tests = WebAssembly.Module.exports(module)
  .filter(({ name }) => name.startsWith("test_"))
  .map(({ name }) => [name, (wasm) => wasm[name]()]);
assert.notEqual(tests.length, 0, "the module exports no tests");

for (const [name, run] of [["frame_loop", frameLoop], ...tests]) {
  try {
    run(instantiate());
    console.log(`${name} ... ok`);
  } catch (error) {
    console.log(`${name} ... FAILED\n${error.message}`);
    process.exitCode = 1;
  }
}
