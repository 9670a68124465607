//! What do these messages come to, as pages that people can read?
