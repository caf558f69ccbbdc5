"""Operations on a whole dataset."""
