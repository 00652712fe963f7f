# Runs a command in which any program can rename any folder of an overlay.
#
# An overlay that is mounted without privileges answers EXDEV for a folder of its lower layers. So each rename is paused
# by seccomp, and such a folder is first made again in the upper layer. This runs inside the sandbox, as its user. It is
# in Perl because it has to make raw system calls, and the guest could do that only with three times the memory.
#
# Arguments: the system calls' numbers, the user to become or "-", the folder of upper layers, and the command.
my ($calls, $user, $uppers, @command) = @ARGV;
my %call = map { split /=/ } split /,/, $calls;
$_ += 0 for values %call;
my %upper_of = ("/workspace" => "$uppers/workspace", "/home/agent" => "$uppers/home");
my ($AT_FDCWD, $ALLOW, $NOTIFY, $RECEIVE, $SEND, $CONTINUE) = (-100, 0x7fff0000, 0x7fc00000, 0xc0502100, 0xc0182101, 1);
# As a sixth argument, it marks our own renames.
my $OURS = 0x74616e67;

sub load { pack "SCCL", 0x20, 0, 0, $_[0] }
sub if_equal { pack "SCCL", 0x15, $_[1], $_[2], $_[0] }
sub answer { pack "SCCL", 0x06, 0, 0, $_[0] }
my $filter = join "",
  load(4), if_equal($call{architecture}, 0, 7),
  load(0), if_equal($call{rename}, 2, 0), if_equal($call{renameat}, 1, 0), if_equal($call{renameat2}, 0, 3),
  load(56), if_equal($OURS, 1, 0), answer($NOTIFY), answer($ALLOW);
# The flags ask for a listener, and for no change to the processor's speculation.
my $listener = syscall $call{seccomp}, 1, 8 | 4, pack("Sx6P", length($filter) / 8, $filter);
exit($listener < 0 ? 1 : 0) unless @command;
$SIG{CHLD} = sub { wait; exit($? & 127 ? 128 + ($? & 127) : $? >> 8) };
my $child = $listener < 0 ? 0 : fork;
if (!$child) { exec { $command[0] } @command; die "$command[0]: $!\n" }

$0 = "tangle";
close STDIN; close STDOUT;
if (my ($uid, $gid) = $user =~ /^(\d+):(\d+)$/) {
  ($(, $)) = ($gid, "$gid $gid");
  ($<, $>) = ($uid, $uid);
  die "could not become user $uid\n" if $< != $uid || $> != $uid;
}

sub names_in { opendir my $folder, $_[0] or die; grep { $_ ne "." && $_ ne ".." } readdir $folder }

sub link_all {
  my ($from, $to) = @_;
  my @stats = lstat $from or die;
  return link($from, $to) unless -d _;
  mkdir $to or die;
  link_all("$from/$_", "$to/$_") or die for names_in($from);
  utime $stats[8], $stats[9], $to;
  chmod $stats[2] & 07777, $to;
}

sub remove_all {
  my ($path) = @_;
  return unlink $path unless lstat $path and -d _;
  chmod 0700, $path;
  remove_all("$path/$_") for names_in($path);
  rmdir $path;
}

# Until the copy is whole the folder is untouched, so a full disk loses nothing.
sub remake {
  my ($path) = @_;
  my $copy = $path =~ s{[^/]+\z}{.tangle-moving-$$}r;
  eval { link_all($path, $copy) } or return remove_all($copy);
  remove_all($path);
  syscall $call{renameat2}, $AT_FDCWD, $copy, $AT_FDCWD, $path, 0, $OURS;
}

# The real path of the folder that a process wants to rename, if it is a folder.
sub folder_named {
  my ($pid, $base, $address) = @_;
  open my $memory, "<", "/proc/$pid/mem" or return;
  sysseek $memory, $address, 0 and sysread $memory, my $bytes, 4096 or return;
  my $name = unpack("Z*", $bytes) =~ s{(?<=[^/])/+\z}{}r;
  my $start = $name =~ m{^/} ? "root" : $base == $AT_FDCWD ? "cwd" : "fd/$base";
  lstat "/proc/$pid/$start/$name" and -d _ and open my $folder, "<", "/proc/$pid/$start/$name" or return;
  readlink "/proc/self/fd/" . fileno $folder;
}

# A folder that is only in the upper layer has that layer's inode.
sub is_from_below {
  my ($path) = @_;
  my ($top) = grep { index($path, "$_/") == 0 } keys %upper_of or return;
  (lstat $path)[1] != (lstat $upper_of{$top} . substr $path, length $top)[1];
}

while (1) {
  # The wait ends now and then, as Perl may be late to see that the command has ended.
  vec(my $ready, $listener, 1) = 1;
  next if select($ready, undef, undef, 1) < 1;
  my $request = "\0" x 80;
  next if syscall($call{ioctl}, $listener, $RECEIVE, $request) < 0;
  my ($id, $pid, $number, $first, $second) = unpack "QLx4lx12QQ", $request;
  my @named = $number == $call{rename} ? ($AT_FDCWD, $first) : (unpack("l", pack "Q", $first), $second);
  my $path = folder_named($pid, @named);
  eval { remake($path) } if defined $path && is_from_below($path);
  syscall $call{ioctl}, $listener, $SEND, my $reply = pack("QqlL", $id, 0, 0, $CONTINUE);
}
