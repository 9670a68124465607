mod proofs;
mod tampering;
mod vectors;
