"""Taking a chain of fsspec URLs apart, down to the file system that holds the file.

The links of a chain read `[1]` as a pattern, and remember files that have since been replaced.
"""

from typing import Any, NamedTuple


class Target(NamedTuple):
    """A file on the system that holds it, and the cache that was asked for in front of that."""

    path: str
    system: Any = None
    cache: Any = None
    is_local: bool = True
    makes_folders: bool = False


class Archived(NamedTuple):
    """A file in an archive: the two halves of its URL, each with its options."""

    member: str
    member_options: dict[str, Any]
    archive: str
    archive_options: dict[str, Any]

    def within(self, archive: Any) -> Target:
        """Return the file, given the open archive."""
        protocol = _protocol(self.member.rpartition("::")[2])
        own = {**self.member_options.get(protocol, {}), "fo": archive}
        options = {**self.member_options, protocol: own, "skip_instance_cache": True}
        return target_of(self.member, options)


def target_of(url: str, options: dict[str, Any]) -> Target:
    """Return what a URL leads to, past its caches and `dir://` links."""
    from fsspec.core import url_to_fs
    from fsspec.implementations.cached import CachingFileSystem
    from fsspec.implementations.dirfs import DirFileSystem
    from fsspec.implementations.local import LocalFileSystem

    (system, path), cache = url_to_fs(url, **options), None
    while type(system) is DirFileSystem or isinstance(system, CachingFileSystem):
        if type(system) is DirFileSystem:
            path = system._join(path)
        elif cache is None or system.compression:
            cache = system
        system = system.fs
        path = system._strip_protocol(path)
    is_local = type(system) is LocalFileSystem
    return Target(path, system, cache, is_local, is_local and system.auto_mkdir)


def archived(url: str, options: dict[str, Any]) -> Archived | None:
    """Split a URL such as `zip://a::s3://b/c.zip` after its first archive, if it has one."""
    from fsspec import get_filesystem_class
    from fsspec.archive import AbstractArchiveFileSystem

    links = url.split("::")
    for count, link in enumerate(links[:-1], 1):
        if issubclass(get_filesystem_class(_protocol(link)), AbstractArchiveFileSystem):
            member, archive = links[:count], links[count:]
            if "://" not in archive[-1]:
                archive[-1] = f"file://{archive[-1]}"
            theirs = {key: options[key] for key in map(_protocol, archive) if key in options}
            ours = {key: value for key, value in options.items() if key not in theirs}
            return Archived("::".join(member), ours, "::".join(archive), theirs)
    return None


def _protocol(link: str) -> str:
    return link.partition("://")[0]
