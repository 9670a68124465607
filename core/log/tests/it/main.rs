mod files;
mod proofs;
mod rotation;
mod tampering;
mod vectors;
mod witness;
