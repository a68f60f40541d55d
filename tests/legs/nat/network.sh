# Three network namespaces, joined to nothing else. Runs its arguments in the office.
#   carrier 198.51.100.10, .11, .20, .99 -- 198.51.100.1 router 10.0.0.1 -- 10.0.0.2 office
set -eu
mount -t tmpfs none /run
for name in carrier router office; do
  ip netns add $name
  ip -n $name link set lo up
done
ip -n router link add name wan type veth peer name eth0 netns carrier
ip -n router link add name lan type veth peer name eth0 netns office
for host in 10 11 20 99; do ip -n carrier address add 198.51.100.$host/24 dev eth0; done
ip -n router address add 198.51.100.1/24 dev wan
ip -n router address add 10.0.0.1/24 dev lan
ip -n office address add 10.0.0.2/24 dev eth0
ip -n router link set wan up
ip -n router link set lan up
ip -n carrier link set eth0 up
ip -n office link set eth0 up
ip -n office route add default via 10.0.0.1

# Port 5060 and one range for audio are forwarded. Any other flow is forgotten after 2 quiet seconds.
ip netns exec router nft -f - <<'RULES'
table ip nat {
  chain arriving {
    type nat hook prerouting priority -100
    iifname wan udp dport { 5060, 10000-10199 } dnat to 10.0.0.2
  }
  chain leaving {
    type nat hook postrouting priority 100
    oifname wan masquerade
  }
  chain own {
    type filter hook input priority 0
    iifname wan drop
  }
}
RULES
ip netns exec router sh -c '
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 2 >/proc/sys/net/netfilter/nf_conntrack_udp_timeout
  echo 2 >/proc/sys/net/netfilter/nf_conntrack_udp_timeout_stream'
exec ip netns exec office "$@"
