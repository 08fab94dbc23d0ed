"""Every key in Redis. Those that a script uses together share a {tag}; the rest spread over a Cluster's slots."""

LETTER = "mp:letter:"  # + piece id: the record
ANSWER = "mp:answer:"  # + lookup id: the saved decision, which is also the sighting
CORRECTIONS = "mp:corrections:"  # + lookup id: what people said of it, in order
TRAY = "mp:tray:"  # + tray: the letters that were put into it, by their expiry
USED = "mp:used:"  # + digest of a piece id: when its letter expires
SIGHTINGS = "mp:sightings:"  # + minute: the lookups that matched in it
TRIES = "mp:tries:"  # + digest of a body: how often work on it began and did not end
COUNTS = "mp:counts:"  # + bucket: messages by machine and status
STANDINGS = "mp:standings"  # each machine's usual share and its warnings
SERVICES = "mp:services"
SUBSCRIPTIONS = "mp:subscriptions"  # by name: the events and the bound of each durable queue
CREDENTIALS = "mp:credentials"  # by name: the role of each sorter and desk, and the digest of its token
TROUBLES = "mp:troubles"  # what services have to complain of, though they are at work
MARKER = "mp:marker:"  # + number: a write for WAIT to wait for
ERASURES = "mp:erasures"  # the times of those that the append-only file may still show
ERASING = "mp:erasing:"  # + piece id: the ids of a letter while it is being erased
REWRITTEN = "mp:rewritten"  # there for a while after each rewrite of that file

LOG = "mp:{log}"
INGESTS = "mp:{log}:ingests"  # those that have caught up
ROSTER = "mp:ingests"  # those that could hold a first pass

MANIFEST = "mp:{index}:manifest"
LEADER = "mp:{index}:leader"
UPLOADS = "mp:{index}:uploads"
CHUNK = "mp:chunk:"  # + segment name and number
STATES = "mp:states:"  # + segment name: whether each of its letters is open, closed or erased

RECENT_ORDER = "mp:{recent}:order:"  # + status
RECENT = "mp:{recent}:lookup:"  # + lookup id
RECENT_WANTED = "mp:{recent}:wanted"  # the lookups whose pictures a person is waiting for
