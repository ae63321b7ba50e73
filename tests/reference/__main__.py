import json

from benchmarks.inputs import real_data
from tests.reference import LOGS, contacts_of, path_of

for name in LOGS:
    contacts = contacts_of(real_data() / "logs" / name)
    path_of(name).write_text("".join(json.dumps(contact) + "\n" for contact in contacts))
    print(f"{name}: {len(contacts)} contacts")
