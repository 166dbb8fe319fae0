from typing import final

@final
class Extras:
    def close(self, rows: int) -> None: ...

@final
class ExtrasCursor: ...
