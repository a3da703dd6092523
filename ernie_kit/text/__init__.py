"""From raw text to tokens that know their word, sentence, phrase and entity."""
