"""Visual words: kShifts clustering and the tree of hyperspheres."""
