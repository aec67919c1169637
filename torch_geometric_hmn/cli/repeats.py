"""What a flag does when it is given again: none silently keeps only the last value."""

import argparse


class StoreOnce(argparse.Action):
    """Refuses a second value, unless the flag takes several."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        seen = vars(namespace).setdefault("_given", set())
        if self.dest in seen:
            values = self.combined(getattr(namespace, self.dest), values)
        seen.add(self.dest)
        setattr(namespace, self.dest, values)

    def combined(self, earlier: object, value: object) -> object:
        if isinstance(earlier, list) and isinstance(value, list):
            return earlier + value
        if value != earlier:
            raise argparse.ArgumentError(self, "was given twice, with two values: keep one")
        return value


class Collect(StoreOnce):
    """Stores one value as it is, and several as a list."""

    def combined(self, earlier: object, value: object) -> object:
        if earlier is False or value is False:  # `none` or `no` goes with nothing else
            return super().combined(earlier, value)
        return [*earlier, value] if isinstance(earlier, list) else [earlier, value]
