_target_: scorbench.data.published.Published
label: Last.fm
credit: Last.fm; Cantador, Brusilovsky and Kuflik 2011
archive: hetrec2011-lastfm-2k.zip
folders: [lastfm-2k, hetrec2011-lastfm-2k]
files: [user_artists.dat]
scale: null
size: 92834
