"""`?dryRun=true` on a call that starts no job."""

from chalicelib.api.lists import Fields
from chalicelib.ports import Ports
from chalicelib.ports.scratch import ScratchRows, scratch_ports


class DryRunQuery(Fields, kw_only=True):
    dry_run: bool = False

    def ports(self, real: Ports) -> Ports:
        """In a dry run, ports whose rows forget what is written. The call still checks all that it would."""
        return scratch_ports(real, ScratchRows(real.rows)) if self.dry_run else real


FOR_REAL = DryRunQuery()
