"""Which relation a sentence states between two entities, after Weston, Bordes, Yakhnenko and Usunier (EMNLP 2013)."""
