//! rondel on wasm32-unknown-unknown, which has no clock, no threads and 32-bit words.
//!
//! `./run` builds this, and `host.mjs` calls its exports.

mod clock;
mod frames;
mod ids;

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// The host only reads the module's memory, and checks the bounds.
    safe fn panicked(message: *const u8, length: usize);
}

#[unsafe(no_mangle)]
extern "C" fn init() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.to_string();
        panicked(message.as_ptr(), message.len());
    }));
}
