/// Which name usually comes after some other. Messages tend to repeat their order, so a guess spares most lookups.
#[derive(Clone, Copy, Default)]
pub struct Successor {
    pub guess: usize,
    /// The last that came in its place.
    surprise: usize,
}

impl Successor {
    /// It takes the same surprise twice to change the guess, so that one message out of turn does not spoil it.
    pub fn correct(&mut self, found: usize) {
        if std::mem::replace(&mut self.surprise, found) == found {
            self.guess = found;
        }
    }
}
