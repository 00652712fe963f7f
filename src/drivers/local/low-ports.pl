# Lets every user of a new sandbox listen on ports below 1024. This runs outside it, so nothing inside needs a capability.
#
# Arguments: the number of the setns call, and bubblewrap's process id.
my ($setns, $bubblewrap) = @ARGV;
my $first;
for (1 .. 2000) {
  open my $children, "<", "/proc/$bubblewrap/task/$bubblewrap/children" or exit 1;
  last if ($first) = <$children> =~ /(\d+)/;
  select undef, undef, undef, 0.001;
}
open my $network, "<", "/proc/$first/ns/net" or exit 1;
exit 1 if (stat $network)[1] == (stat "/proc/self/ns/net")[1];
# NS_GET_USERNS: an ordinary user has capabilities in the namespace that owns this one.
my $owner = ioctl $network, 0xb701, 0;
syscall 0 + $setns, 0 + $owner, 0;
syscall(0 + $setns, fileno $network, 0) == 0 or exit 1;
open my $setting, ">", "/proc/sys/net/ipv4/ip_unprivileged_port_start" or exit 1;
print $setting 0;
