//! Chooses perf events, opens them and drains their ring buffers.
